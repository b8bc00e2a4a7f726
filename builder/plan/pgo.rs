//! The stages of PGO: instrument, train, merge, optimize, and the checks between them.

use super::profile_check::{Applied, Fit, Instrumented};
use super::toolchain::{self, Flags, Stage};
use super::{BuildSystem, Compiled, Compiler, Planner};
use crate::dist::Profiles;
use crate::error::{Error, Result};
use crate::exec::{Input, NodeId};
use crate::recipe::{System, Work, Workload};
use crate::step::{self, Inputs};
use crate::store::{Store, TreeId};

pub struct Optimized {
    pub compiled: Compiled,
    /// The folder of the merged profile.
    pub profile: Input,
    /// The node whose output is a `ProfileUse`. Whatever uses the product waits for it.
    pub check: NodeId,
}

/// The instrumented tree, and the check that it is one.
pub fn instrument(planner: &mut Planner, system: &dyn BuildSystem) -> Result<(Compiled, NodeId)> {
    planner.profile_runtime = super::cross::runtime::profile(planner);
    let compiled = system.build(planner, &Stage::Instrument)?;
    let check = planner
        .task("instrument-check", Instrumented)
        .input("installed", compiled.installed.clone());
    Ok((compiled, planner.add(check)))
}

pub fn optimize(
    planner: &mut Planner,
    system: &dyn BuildSystem,
    pinned: Option<&Profiles>,
) -> Result<Optimized> {
    let is_foreign = planner
        .target
        .spec
        .train
        .iter()
        .any(|entry| entry.profiles.is_some());
    let (profile, must_fit) = match pinned {
        None => {
            let (instrumented, check) = instrument(planner, system)?;
            (
                train(planner, system.compiler(), &instrumented.installed, check)?,
                is_foreign.then_some((instrumented, check)),
            )
        }
        // Only an instrumented build tells exactly which functions have changed since.
        Some(pinned) if pinned.origin != super::origin(planner)? => (
            Input::Tree(pinned.pgo()?),
            Some(instrument(planner, system)?),
        ),
        Some(pinned) => (Input::Tree(pinned.pgo()?), None),
    };
    let fit = must_fit.map(|(instrumented, check)| {
        let node = planner
            .task("profile-fit", Fit)
            .input("installed", instrumented.installed)
            .input("profile", profile.clone());
        planner.add(node.after([check]))
    });

    let earlier = planner.gates.len();
    planner.gates.extend(fit);
    let compiled = system.build(planner, &Stage::Optimize(Some(profile.clone())))?;
    planner.gates.truncate(earlier);

    let mut check = planner
        .task("profile-check", Applied)
        .input(
            "installed",
            compiled
                .profiled
                .as_ref()
                .unwrap_or(&compiled.installed)
                .clone(),
        )
        .input("profile", profile.clone());
    check.inputs.extend(
        compiled
            .evidence
            .clone()
            .map(|evidence| ("evidence".to_owned(), evidence)),
    );
    check
        .inputs
        .extend(fit.map(|fit| ("fit".to_owned(), fit.output(""))));
    Ok(Optimized {
        compiled,
        profile,
        check: planner.add(check),
    })
}

fn train(
    planner: &mut Planner,
    compiler: Compiler,
    instrumented: &Input,
    check: NodeId,
) -> Result<Input> {
    let mut command = planner
        .command(include_str!("steps/merge.sh"))
        .output("OUT", "out");
    if compiler == Compiler::Rustc && planner.target.triple.system == System::Mac {
        // A Mac picks its profile tool by the compiler.
        command = command.var("COMPILER", "rustc");
    }
    let mut merge = planner.step("merge", command).after([check]);
    for (index, entry) in planner.target.spec.train.iter().enumerate() {
        let raw = match entry.work() {
            Ok(Work::Profiles(input)) => planner
                .materials
                .inputs
                .get(input)
                .copied()
                .map(Input::Tree),
            _ => Some(run(planner, entry, instrumented, check)?.output("profiles")),
        };
        merge
            .inputs
            .extend(raw.map(|raw| (format!("raw/{index}"), raw)));
    }
    Ok(planner.add(merge).output("out"))
}

fn run(
    planner: &mut Planner,
    entry: &Workload,
    instrumented: &Input,
    check: NodeId,
) -> Result<NodeId> {
    let node = planner.workload("train", entry, instrumented.clone(), |command| {
        command
            .file("main.sh", include_str!("steps/train.sh"))
            .output("PROFILES", "profiles")
            // A pool of files that processes merge into: one file each would fill the disk.
            .var("LLVM_PROFILE_FILE", step::path("profiles/%4m.profraw"))
            .var(
                "FIXED_PROFILES",
                toolchain::fixed_profile_folder(planner.target),
            )
            // For entries that link a program against an instrumented library.
            .var(
                "PROFILE_LDFLAGS",
                Flags::new(planner.target, &Stage::Instrument)
                    .link
                    .join(" "),
            )
    })?;
    let node = planner.with_profile_runtime(node);
    Ok(planner.add(node.after([check]).guard(wrote_a_profile)))
}

fn wrote_a_profile(store: &Store, _: &Inputs, output: TreeId) -> Result<()> {
    if store
        .files(output)?
        .iter()
        .any(|(_, digest)| digest.size > 0)
    {
        return Ok(());
    }
    Err(Error::failed("training wrote no profile: it never ran the instrumented binary")
        .help("the entry must run the product, as in `\"$PREFIX/bin/NAME\" …`")
        .help("if it does: a process that ends by `_exit` or a signal writes none, nor one linked without `$LDFLAGS`"))
}
