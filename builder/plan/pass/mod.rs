//! The optimisations. Each takes the product so far and gives the next, and brings its own steps,
//! guards and preflight. `list` is the only place that knows which there are.

mod bolt;
mod context_sensitive;
mod pgo;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use pgo::{Coverage, ProfileUse};

use super::compilation::{Compilation, Compiled};
use super::toolchain::Needs;
use super::{BuildSystem, Goal, Planner, Preflight, Variant};
use crate::dist::Profiles;
use crate::error::{Error, Result};
use crate::exec::{Action, Input, NodeId};
use crate::recipe::{Source, Target, Triple};
use crate::store::{Store, TreeId};
use crate::{step, yaml};

/// Losing more than this share of a profile's weight is an error.
const MOST_LOST: f64 = 0.2;
/// Losses up to this share are not worth a warning.
const NEGLIGIBLE: f64 = 0.01;

pub trait Pass {
    /// What messages call it.
    fn name(&self) -> &'static str;

    /// What it needs of the tools.
    fn tools(&self) -> Needs;

    /// Why it cannot work for the target, as far as that shows before any download.
    fn preflight(&self, _preflight: &Preflight) -> Option<Error> {
        None
    }

    /// The source, in YAML, of a runtime library that the image lacks for the target.
    fn runtime(&self, _triple: Triple) -> Option<String> {
        None
    }

    /// What it needs of every compilation whose result it may be given.
    fn prepare(&self, _planner: &Planner, _compilation: &mut Compilation) {}

    /// Finds in the first installed tree of a build what would stop this pass at the last.
    fn screen(&self, _target: &Target) -> Option<Screen> {
        None
    }

    /// Adds the nodes of what `--instrumented` packs, if this pass can come first.
    fn instrumented(&self, _planner: &mut Planner, _job: &Job) -> Option<Result<Product>> {
        None
    }

    /// Adds its nodes. `so_far` is the product of the pass before it.
    fn apply(&self, planner: &mut Planner, job: &Job, so_far: Option<&Product>) -> Result<Product>;
}

pub type Screen = Arc<dyn Fn(&Store, TreeId) -> Result<()> + Send + Sync>;

/// What all passes of one target share.
pub struct Job<'a> {
    pub system: &'a dyn BuildSystem,
    /// The compilation that may ship, before a pass adds its profile.
    pub optimized: Compilation,
    /// In place of training.
    pub pinned: Option<&'a Profiles>,
    /// Whether the benchmarks will be timed.
    pub has_benchmarks: bool,
    pub screens: Vec<Screen>,
}

/// An installed tree, and how it came about.
#[derive(Debug, Clone)]
pub struct Product {
    /// Its side in a comparison, as `PGO+BOLT`.
    pub label: String,
    pub installed: Input,
    /// Whatever uses it waits for this.
    pub check: Option<NodeId>,
    /// What the pass that made it learnt in training.
    pub profile: Option<Learnt>,
    /// For the manifest: variables, each with the flags that it held.
    pub flags: BTreeMap<String, String>,
    /// The node whose output is a `ProfileUse`, if it was compiled with a profile.
    pub profile_use: Option<NodeId>,
    /// The installed tree that its profile was gathered on, if this graph builds it.
    pub instrumented: Option<Input>,
    /// The node whose output is a `Coverage`, if the benchmarks ran on that tree.
    pub coverage: Option<NodeId>,
    /// See `Compiled::for_tests`.
    pub for_tests: Option<Input>,
    /// The profile that it was compiled with.
    compiled_with: Option<Input>,
    /// See `Compiled::unstripped`.
    unstripped: Option<Input>,
}

#[derive(Debug, Clone)]
pub struct Learnt {
    /// Its folder in the profiles archive.
    pub name: &'static str,
    pub folder: Input,
    /// The key of `optimize` that leaves functions out of the pass.
    pub exclude_key: &'static str,
    pub functions: ListFunctions,
}

/// Gives the functions that ran, as `Learnt::exclude_key` spells them, with their counts, hottest first.
pub type ListFunctions = fn(&Store, TreeId) -> Result<Vec<(String, f64)>>;

impl Product {
    pub(super) fn compiled(label: &str, planner: &Planner, compiled: &Compiled) -> Self {
        let variables = match &planner.graph[compiled.node].action {
            Action::Run(command) => Some(&command.env),
            Action::Task(_) => None,
        };
        let flags = variables.into_iter().flatten();
        Self {
            flags: flags
                .filter(|(name, _)| name.ends_with("FLAGS"))
                .map(|(name, value)| (name.clone(), step::display(value)))
                .collect(),
            unstripped: compiled.unstripped.clone(),
            for_tests: compiled.for_tests.clone(),
            ..Self::given(label, compiled.installed.clone())
        }
    }

    /// A tree of which nothing else is known.
    pub(super) fn given(label: &str, installed: Input) -> Self {
        Self {
            label: label.to_owned(),
            installed,
            check: None,
            profile: None,
            flags: BTreeMap::new(),
            profile_use: None,
            instrumented: None,
            coverage: None,
            for_tests: None,
            compiled_with: None,
            unstripped: None,
        }
    }
}

/// The passes that a build goes through, in order.
pub fn list(target: &Target, variant: Variant) -> Vec<&'static dyn Pass> {
    let optimize = &target.spec.optimize;
    let all: [(bool, &dyn Pass); 3] = [
        (optimize.pgo, &pgo::Pgo),
        (
            optimize.context_sensitive,
            &context_sensitive::ContextSensitive,
        ),
        (!optimize.bolt.is_empty(), &bolt::Bolt),
    ];
    let chosen = all.into_iter().filter_map(|(on, pass)| on.then_some(pass));
    chosen.filter(|_| variant.passes() > 0).collect()
}

/// The names of the passes that the recipe turns on, in order.
pub fn pass_names(target: &Target) -> Vec<&'static str> {
    let passes = list(target, Variant::Optimized);
    passes.iter().map(|pass| pass.name()).collect()
}

/// Adds the nodes of `passes`, and gives each one's product.
pub fn apply(
    planner: &mut Planner,
    system: &dyn BuildSystem,
    passes: &[&dyn Pass],
    goal: Goal,
) -> Result<Vec<Product>> {
    let mut optimized = Compilation::optimized();
    passes
        .iter()
        .for_each(|pass| pass.prepare(planner, &mut optimized));
    let (target, reach) = (planner.target, planner.materials.reach);
    let job = Job {
        system,
        optimized,
        pinned: goal.profiles,
        has_benchmarks: goal.benchmarks
            && !target.spec.benchmark.is_empty()
            && reach.untimed(target.triple).is_none(),
        screens: passes
            .iter()
            .filter_map(|pass| pass.screen(target))
            .collect(),
    };
    let mut products: Vec<Product> = Vec::new();
    for pass in passes.iter().take(goal.variant.passes()) {
        let mut product = pass.apply(planner, &job, products.last())?;
        if let Some(earlier) = products.last() {
            product.label = format!("{}+{}", earlier.label, product.label);
        }
        products.push(product);
    }
    Ok(products)
}

/// The build that `--instrumented` packs: that of the first pass.
pub fn instrumented(planner: &mut Planner, system: &dyn BuildSystem) -> Result<Product> {
    let first = first(planner.target)?;
    let mut job = Job {
        system,
        optimized: Compilation::optimized(),
        pinned: None,
        has_benchmarks: false,
        screens: Vec::new(),
    };
    first.prepare(planner, &mut job.optimized);
    let product = first.instrumented(planner, &job);
    product.unwrap_or_else(|| Err(Error::failed("the first pass has no instrumented build")))
}

fn first(target: &Target) -> Result<&'static dyn Pass> {
    let first = list(target, Variant::Optimized).first().copied();
    first.ok_or_else(|| {
        target.error(
            &["optimize"],
            "`--instrumented` needs `optimize: {pgo: true}`, or BOLT",
        )
    })
}

/// What to fetch for `Materials::runtime`. No target needs one for two passes.
pub fn runtime_source(target: &Target) -> Result<Option<Source>> {
    let passes = list(target, Variant::Optimized);
    let text = passes.iter().find_map(|pass| pass.runtime(target.triple));
    text.map(|text| yaml::parse("runtime", &text)?.decode())
        .transpose()
}

/// Why the passes that `preflight` asks about cannot work.
pub fn preflight(preflight: &Preflight) -> Vec<Error> {
    let passes = match (preflight.variant, first(preflight.target)) {
        (Variant::Instrumented, Ok(first)) => vec![first],
        (Variant::Instrumented, Err(error)) => return vec![error],
        (variant, _) => list(preflight.target, variant),
    };
    let errors = passes.iter().filter_map(|pass| pass.preflight(preflight));
    errors.collect()
}

/// Adds up the counts of each name, and gives those above zero, largest first.
fn summed(counts: impl Iterator<Item = (String, f64)>) -> Vec<(String, f64)> {
    let mut sums: BTreeMap<String, f64> = BTreeMap::new();
    for (name, count) in counts.filter(|(_, count)| *count > 0.0) {
        *sums.entry(name).or_default() += count;
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
