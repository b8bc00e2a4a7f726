//! The stages of BOLT: choose the files, instrument, train, merge, rewrite.

use super::bolt_check::{Select, Took};
use super::cross::runtime;
use super::{Compiled, Planner};
use crate::dist::Profiles;
use crate::error::Result;
use crate::exec::{Input, Load, NodeId};
use crate::recipe::{Arch, Target};
use crate::step::PRODUCT_ROOT;

/// rustc's own choice, except for `-icf=all`, which breaks programs that compare function
/// addresses. Without BOLT's note the output is repeatable, and huge pages would pad it by megabytes.
const DEFAULT_FLAGS: [&str; 9] = [
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-jump-tables=move",
    "-icf=safe",
    "-update-debug-sections",
    "-bolt-info=0",
    "-no-huge-pages",
];

pub struct Rewritten {
    pub installed: Input,
    /// The folder of the merged profiles.
    pub profile: Input,
    /// Whatever uses the product waits for this.
    pub check: NodeId,
}

/// `pgo` is the PGO profile, if any, with the node that checks its use.
pub fn rewrite(
    planner: &mut Planner,
    compiled: &Compiled,
    pgo: Option<(Input, NodeId)>,
    pinned: Option<&Profiles>,
) -> Result<Rewritten> {
    let installed = &compiled.installed;
    let select = planner
        .task(
            "bolt-select",
            Select(planner.target.spec.optimize.bolt.clone()),
        )
        .input("installed", installed.clone());
    let selection = planner
        .add(select.after(pgo.as_ref().map(|pgo| pgo.1)))
        .output("");
    let profile = match pinned {
        Some(pinned) => Input::Tree(pinned.bolt()?),
        None => train(planner, installed, &selection)?,
    };

    let command = planner
        .command(include_str!("steps/bolt.sh"))
        .var("BOLT_FLAGS", flags(planner.target).join("\n"))
        .var("STRIP", compiled.strip.unwrap_or_default())
        .output("OUT", "out")
        .output("EVIDENCE", "evidence");
    let mut node = planner
        .step("bolt", command)
        .input("installed", installed.clone())
        .input("selection", selection)
        .input("profile", profile.clone());
    if let Some(unstripped) = &compiled.unstripped {
        node = node.input("unstripped", unstripped.clone());
    }
    let node = planner.add(node.load(Load::Heavy));

    let mut check = planner
        .task("bolt-check", Took)
        .input("evidence", node.output("evidence"))
        .input("profile", profile.clone());
    check
        .inputs
        .extend(pgo.map(|pgo| ("pgo".to_owned(), pgo.0)));
    Ok(Rewritten {
        installed: node.output("out"),
        profile,
        check: planner.add(check),
    })
}

fn train(planner: &mut Planner, installed: &Input, selection: &Input) -> Result<Input> {
    let step = |planner: &Planner, name, script| {
        planner
            .step(
                name,
                planner
                    .command(script)
                    .var(PRODUCT_ROOT, "")
                    .output("OUT", "out"),
            )
            .input("selection", selection.clone())
    };
    let mut instrument = step(
        planner,
        "bolt-instrument",
        include_str!("steps/bolt-instrument.sh"),
    )
    .input("installed", installed.clone());
    let foreign = planner.materials.runtime.map(Input::Tree);
    instrument
        .inputs
        .extend(foreign.map(|library| (runtime::FOLDER.to_owned(), library)));
    let instrumented = planner
        .add(planner.in_lane(instrument).load(Load::Heavy))
        .output("out");

    let mut merge = step(planner, "bolt-merge", include_str!("steps/bolt-merge.sh"));
    for (index, entry) in planner
        .target
        .spec
        .train
        .iter()
        .filter(|entry| entry.trains_bolt())
        .enumerate()
    {
        let node = planner.workload("bolt-train", entry, instrumented.clone(), |command| {
            command
                .file("main.sh", include_str!("steps/bolt-train.sh"))
                .output("PROFILES", "profiles")
        })?;
        let node = planner.add(planner.in_lane(node).input("selection", selection.clone()));
        merge = merge.input(&format!("raw/{index}"), node.output("profiles"));
    }
    Ok(planner.add(merge).output("out"))
}

/// The defaults, less those that the recipe sets itself, then the recipe's.
pub fn flags(target: &Target) -> Vec<String> {
    let split = if target.triple.arch == Arch::X86_64 {
        "-split-strategy=cdsplit"
    } else {
        "-split-strategy=profile2"
    };
    let own = &target.spec.optimize.bolt_flags;
    let name = |flag: &str| {
        flag.trim_start_matches('-')
            .split('=')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let defaults = DEFAULT_FLAGS
        .into_iter()
        .chain([split])
        .filter(|flag| own.iter().all(|own| name(own) != name(flag)));
    defaults
        .map(str::to_owned)
        .chain(own.iter().cloned())
        .collect()
}
