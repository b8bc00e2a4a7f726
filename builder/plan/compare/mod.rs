//! Plans what a build is measured against, and the two gates on that: the same results as without
//! optimisation, and enough speed.

mod gate;
mod output;
mod timing;

use super::{BuildSystem, Compilation, Layout, Materials, Planner};
use crate::bench::{Comparison, Limits, Pairing, SLOWEST_ALLOWED};
use crate::error::{Error, Result};
use crate::exec::{Graph, Input, NodeId};
use crate::progress;
use crate::recipe::Target;
use crate::store::TreeId;

/// The name of the node.
pub const COMPARE: &str = "compare";

/// What a build measures, and against what.
pub struct Measurement {
    /// Its output is a `Comparison`.
    pub node: NodeId,
    pub plain: Option<Input>,
    /// The output of each is an `OutputCheck`.
    pub output_checks: Vec<NodeId>,
}

/// Checks and times what ships, where there is a gain to measure or a gate to pass.
pub(super) fn gain(
    planner: &mut Planner,
    system: &dyn BuildSystem,
    layout: &Layout,
) -> Result<Option<Measurement>> {
    let spec = &planner.target.spec;
    let (required, is_optimized) = (spec.require.speedup, !layout.passes.is_empty());
    let against = spec
        .compare
        .against
        .as_deref()
        .zip(planner.materials.against);
    if spec.benchmark.is_empty() || (!is_optimized && required.is_none() && against.is_none()) {
        return Ok(None);
    }
    if let Err(emulated) = check_native(planner) {
        if required.is_some() {
            return Err(emulated);
        }
        progress::warn(emulated.message);
        return Ok(None);
    }

    let checked = spec.benchmark.iter().any(output::is_checked);
    let instrumented = layout.passes.iter().find_map(|it| it.instrumented.clone());
    // With `--profiles`, or with BOLT alone, only a plain build can give the right results.
    let needs_plain = spec.compare.has_plain() || (checked && instrumented.is_none());
    let plain = match is_optimized && needs_plain {
        true => Some(system.compile(planner, &Compilation::baseline())?.installed),
        false => None,
    };

    let mut sides = Vec::from_iter(against.map(|(name, tree)| (name, Input::Tree(tree))));
    match &plain {
        Some(plain) if spec.compare.has_plain() => sides.push(("plain", plain.clone())),
        _ if sides.is_empty() => sides.push(("plain", layout.product.clone())),
        _ => {}
    }
    let earlier = layout.passes.iter().rev().skip(1).rev();
    sides.extend(earlier.map(|it| (&*it.label, it.installed.clone())));
    let unoptimized = if against.is_some() {
        "ours"
    } else {
        "plain again"
    };
    let product = (
        layout.passes.last().map_or(unoptimized, |it| &it.label),
        layout.product.clone(),
    );
    sides.push(product.clone());

    let reference = (plain.clone().map(|tree| ("plain", tree)))
        .or(instrumented.map(|tree| ("instrumented", tree)));
    let output_checks = match reference {
        Some(reference) => output::check(planner, [reference, product], &layout.gates)?,
        None => Vec::new(),
    };
    let limits = Limits {
        threshold: required,
        floor: required.is_none().then_some(SLOWEST_ALLOWED),
        ..limits(planner.target)
    };
    let modes = spec.benchmark.iter().filter(|entry| entry.has_modes());
    let modes = Vec::from_iter(modes.map(|entry| entry.name.to_string()));
    // Another team's build may print another version or other paths, so it only gets a warning.
    let node = timing::node(planner, &sides, Pairing::Stages, limits, against.is_some())?
        .after(layout.gates.iter().chain(&output_checks).copied())
        .guard(move |store, _, output| {
            let comparison = Comparison::read(store, output)?;
            gate::overall(&comparison, required)?;
            gate::each_mode(&comparison, &modes, required)
        });
    Ok(Some(Measurement {
        node: planner.add(node),
        plain,
        output_checks,
    }))
}

/// The recipe's own limits.
pub fn limits(target: &Target) -> Limits {
    let compare = &target.spec.compare;
    Limits {
        budget: compare.budget.map(|time| time.0),
        precision: compare.precision.map(|percent| percent.share()),
        rounds: compare.rounds,
        skips_warm_up: compare.warm_up == Some(false),
        ..Limits::default()
    }
}

/// Adds a comparison of finished trees, from old to new.
pub fn compare_trees(
    graph: &mut Graph,
    target: &Target,
    materials: &Materials,
    sides: &[(&str, TreeId)],
    pairing: Pairing,
    limits: Limits,
) -> Result<NodeId> {
    let planner = &mut Planner::new(graph, target, materials);
    check_native(planner)?;
    let sides = Vec::from_iter(sides.iter().map(|&(name, tree)| (name, Input::Tree(tree))));
    let node = timing::node(planner, &sides, pairing, limits, pairing == Pairing::Stages)?;
    Ok(planner.add(node))
}

/// Adds the checks that the second of two finished trees gives the results of the first.
pub fn check_trees(
    graph: &mut Graph,
    target: &Target,
    materials: &Materials,
    sides: [(&str, TreeId); 2],
) -> Result<Vec<NodeId>> {
    let sides = sides.map(|(name, tree)| (name, Input::Tree(tree)));
    output::check(&mut Planner::new(graph, target, materials), sides, &[])
}

fn check_native(planner: &Planner) -> Result<()> {
    let cause = planner.materials.reach.untimed(planner.target.triple);
    cause.map(not_timed).map_or(Ok(()), Err)
}

pub fn not_timed(cause: impl std::fmt::Display) -> Error {
    Error::inconclusive(format!("the benchmarks are not timed: {cause}"))
        .help("measure on a machine of that kind, or set `benchmark: []` under this target")
}

pub fn no_benchmarks(target: &Target) -> Error {
    target
        .error(
            &["benchmark"],
            format_args!(
                "there is nothing to time: `benchmark` has no entry for {}",
                target.triple
            ),
        )
        .help("add one, as in `benchmark: [{name: unseen, run: COMMAND}]`")
}
