//! From a target's recipe and its fetched trees to a graph. Nothing here runs or downloads,
//! apart from `build_system`, which is called while the materials are fetched.

mod bolt;
mod bolt_check;
mod cargo;
mod cmake;
mod compare;
mod cross;
mod pgo;
mod planner;
mod profile;
mod profile_check;
mod rules;
mod rustc;
mod script;
mod toolchain;
mod workspace;

pub use bolt::flags as bolt_flags;
pub use compare::{COMPARE, compare_trees, no_benchmarks, not_timed};
pub use cross::runtime::source as runtime_source;
pub use cross::{Emulator, Reach};
pub use planner::{Materials, Planner};
pub use profile_check::ProfileUse;
use toolchain::Stage;
pub use workspace::fetch_crates;

use crate::dist::{self, Profiles};
use crate::error::Result;
use crate::exec::{Graph, Input, Load, NodeId};
use crate::fetch::Fetcher;
use crate::recipe::{self, Target};
use crate::store::Sha256;

/// How a kind of project is compiled.
pub trait BuildSystem: Send + Sync {
    /// The compiler whose LLVM decides the profile format.
    fn compiler(&self) -> Compiler;

    /// Adds the nodes of one stage. The last of them has the stage's name.
    fn build(&self, planner: &mut Planner, stage: &Stage) -> Result<Compiled>;

    /// Adds a node that runs the project's own suites on the unpacked tarball, if it can.
    fn own_tests(&self, _planner: &mut Planner, _product: &Input) -> Option<NodeId> {
        None
    }
}

/// The target's build system, with whatever it needs to work offline.
pub fn build_system(
    target: &Target,
    materials: &Materials,
    fetcher: &Fetcher,
) -> Result<Box<dyn BuildSystem>> {
    Ok(match &target.spec.build.system {
        recipe::BuildSystem::Script(script) => Box::new(script::Script(script.clone())),
        recipe::BuildSystem::Rustc(build) => {
            Box::new(rustc::Rustc::new(build, target, materials, fetcher)?)
        }
        recipe::BuildSystem::Cmake(keys) => {
            Box::new(cmake::Cmake::new(keys, target, materials, fetcher.store)?)
        }
        recipe::BuildSystem::Cargo(keys) => {
            Box::new(cargo::Cargo::new(keys, target, materials, fetcher.store)?)
        }
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    Clang,
    Rustc,
}

#[derive(Debug, Clone)]
pub struct Compiled {
    /// The step whose flags the manifest records.
    pub node: NodeId,
    pub installed: Input,
    /// The files that the profile is for, where others are installed beside them.
    pub profiled: Option<Input>,
    /// What clang recorded of its use of the profile, where the flags might not have reached it.
    pub evidence: Option<Input>,
    /// The option of `llvm-strip` that the project asks for, and that had to wait for BOLT.
    pub strip: Option<&'static str>,
    /// Where only the build can tell: an empty file for each installed one that BOLT must strip.
    pub unstripped: Option<Input>,
}

impl From<NodeId> for Compiled {
    fn from(node: NodeId) -> Self {
        Self {
            node,
            installed: node.output("out"),
            profiled: None,
            evidence: None,
            strip: None,
            unstripped: None,
        }
    }
}

/// Which build is packed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Variant {
    /// With all that `optimize` asks for.
    #[default]
    Optimized,
    Plain,
    /// For training elsewhere.
    Instrumented,
}

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub variant: Variant,
    /// In place of training.
    pub profiles: Option<&'a Profiles>,
    pub tests: bool,
    pub benchmarks: bool,
}

/// The nodes of one target that others look at.
pub struct Layout {
    /// `NAME-VERSION-TARGET`.
    pub stem: String,
    /// Its output `out/versions` has a tool and its version on each line.
    pub tools: NodeId,
    /// The compilation that ships. Under BOLT, this is BOLT's input.
    pub compiled: Compiled,
    /// The tarball, unpacked again.
    pub product: Input,
    /// Folders whose files users install.
    pub artifacts: Vec<Input>,
    /// The output of `dist::PackRustup`, for that format.
    pub rustup: Option<Input>,
    /// Further folders whose files go to the output folder.
    pub attachments: Vec<Input>,
    /// Its output is a `ProfileUse`.
    pub profile_check: Option<NodeId>,
    /// The nodes that judge the product.
    pub gates: Vec<NodeId>,
    pub measurement: Option<compare::Measurement>,
}

/// Adds the pipeline of one target to `graph`.
pub fn plan(
    graph: &mut Graph,
    target: &Target,
    materials: &Materials,
    system: &dyn BuildSystem,
    goal: Goal,
) -> Result<Layout> {
    let planner = &mut Planner::new(graph, target, materials);
    let spec = &target.spec;
    let use_pgo = spec.optimize.pgo && goal.variant == Variant::Optimized;
    let use_bolt = !spec.optimize.bolt.is_empty() && goal.variant == Variant::Optimized;
    let tools = check_tools(planner, system.compiler(), use_pgo, use_bolt);
    planner.gates.push(tools);

    let pgo = use_pgo
        .then(|| pgo::optimize(planner, system, goal.profiles))
        .transpose()?;
    let (compiled, mut check) = match (&pgo, goal.variant) {
        (Some(pgo), _) => (pgo.compiled.clone(), Some(pgo.check)),
        (None, Variant::Instrumented) => {
            pgo::instrument(planner, system).map(|(compiled, check)| (compiled, Some(check)))?
        }
        (None, _) if use_bolt => (system.build(planner, &Stage::Optimize(None))?, None),
        (None, _) => (system.build(planner, &Stage::Plain)?, None),
    };
    let mut installed = compiled.installed.clone();
    let mut profiles: Vec<(&str, Input)> =
        pgo.iter().map(|pgo| ("pgo", pgo.profile.clone())).collect();
    if use_bolt {
        let rewritten = bolt::rewrite(
            planner,
            &compiled,
            pgo.as_ref().map(|pgo| (pgo.profile.clone(), pgo.check)),
            goal.profiles,
        )?;
        (installed, check) = (rewritten.installed, Some(rewritten.check));
        profiles.push(("bolt", rewritten.profile));
    }

    let ending = if goal.variant == Variant::Instrumented {
        "-instrumented"
    } else {
        ""
    };
    let stem = format!("{}-{}-{}{ending}", spec.name, spec.version, target.triple);
    let pack = planner
        .task("pack", dist::Pack { stem: stem.clone() })
        .input("installed", installed);
    let pack = planner.add(pack.after(check).load(Load::Heavy));
    // An instrumented toolchain must not take the real one's name in a channel.
    let rustup = (spec.dist.format == recipe::Format::Rustup
        && goal.variant != Variant::Instrumented)
        .then(|| {
            let task = dist::PackRustup {
                version: spec.version.to_string(),
                host: target.triple,
            };
            let node = planner
                .task("pack-rustup", task)
                .input("installed", pack.output(dist::Pack::UNPACKED));
            planner.add(node.load(Load::Heavy)).output("")
        });
    let mut layout = Layout {
        rustup,
        stem,
        tools,
        compiled,
        product: pack.output(dist::Pack::UNPACKED),
        artifacts: vec![pack.output(dist::Pack::FILES)],
        attachments: Vec::new(),
        profile_check: pgo.map(|pgo| pgo.check),
        gates: Vec::new(),
        measurement: None,
    };
    if !profiles.is_empty() {
        // Pinned profiles keep their origin, so that the archive comes out as it went in.
        let origin = goal
            .profiles
            .map_or_else(|| origin(planner), |pinned| Ok(pinned.origin))?;
        let node = planner.task(
            "pack-profiles",
            dist::PackProfiles {
                stem: layout.stem.clone(),
                target: target.triple,
                origin,
            },
        );
        let node = profiles
            .into_iter()
            .fold(node, |node, (kind, folder)| node.input(kind, folder));
        layout.attachments.push(planner.add(node).output(""));
    }

    if target.triple.is_windows() {
        let stem = layout.stem.clone();
        let node = planner
            .task("pack-zip", dist::PackZip { stem })
            .input("installed", layout.product.clone());
        layout.attachments.push(planner.add(node).output(""));
    }

    // The profile runtime has needs of its own, and an instrumented build is no release.
    if goal.variant != Variant::Instrumented {
        layout
            .gates
            .push(rules::gate(planner, layout.product.clone()));
    }
    for entry in spec.test.iter().filter(|_| goal.tests) {
        let node = planner.workload("test", entry, layout.product.clone(), |command| command)?;
        layout.gates.push(planner.add(node));
    }
    if goal.tests {
        layout
            .gates
            .extend(system.own_tests(planner, &layout.product));
    }
    if goal.benchmarks && goal.variant == Variant::Optimized {
        layout.measurement = compare::gain(planner, system, &layout)?;
    }
    Ok(layout)
}

fn check_tools(planner: &mut Planner, compiler: Compiler, pgo: bool, bolt: bool) -> NodeId {
    let flag = |on: bool| if on { "1" } else { "" };
    let command = planner
        .command(include_str!("steps/tools.sh"))
        .var(
            "COMPILER",
            if compiler == Compiler::Rustc {
                "rustc"
            } else {
                "clang"
            },
        )
        .var("NEEDS_PGO", flag(pgo))
        .var("NEEDS_BOLT", flag(bolt))
        .output("OUT", "out");
    planner.add(planner.step("tools", command))
}

/// Names the code that a profile was gathered on. A profile of the same origin is sure to fit.
fn origin(planner: &Planner) -> Result<Sha256> {
    let (spec, materials) = (&planner.target.spec, planner.materials);
    let inputs: Vec<_> = spec
        .build
        .inputs
        .iter()
        .chain(&spec.sysroot)
        .map(|name| materials.inputs.get(name))
        .collect();
    Sha256::of_json(&(&spec.build, materials.source, inputs, materials.rootfs.tree))
}
