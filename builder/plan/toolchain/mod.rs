//! The compilers of one target, resolved once from the image and `build.env`. The version guard,
//! the flags, the manifest and the provenance all read this one value.

mod choice;
mod gcc;
mod llvm;
pub mod profile;
pub mod symbol;

use std::collections::{BTreeMap, HashSet};

use super::compilation::{Compilation, Flags, Program};
use super::{Planner, cross};
use crate::error::Result;
use crate::exec::{Context, Input, Node, NodeId};
use crate::inspect::Code;
use crate::recipe::{BuildSystem, RustChannel, Stage0, System, Target};
use crate::step::{self, Command};
use crate::store::TreeId;
pub use choice::Compiler;
use profile::Profile;

/// The variables of `build.env` that choose a compiler.
const CHOOSING: [&str; 4] = ["CC", "CXX", "RUSTC", "PATH"];

/// Compilers that share their options for profiles, and the tools that read those profiles.
pub trait Family: Sync {
    /// The default `CC`, `CXX` and `AR`.
    fn programs(&self) -> [&'static str; 3];

    /// The flags of every build.
    fn flags(&self, target: &Target) -> Flags;

    /// Gives the `tools` step the names of the tools to record and, if they must be able to
    /// gather profiles, the script `profiler.sh`, which checks that.
    fn check(&self, toolchain: &Toolchain, command: Command, profiles: bool) -> Command;

    /// Makes a compilation count what runs. Its programs write to `folder` unless `collect` redirects them.
    fn instrument(&self, planner: &mut Planner, compilation: &mut Compilation, folder: &str);

    /// Whether any code of a binary counts its own execution.
    fn has_counters(&self, code: &Code) -> bool;

    /// The variables that make instrumented programs write to the step's folder `to`.
    fn collect(&self, folder: &str, to: &str) -> BTreeMap<&'static str, String>;

    /// Adds the node `name`, which merges raw profiles. The folder that it gives has a `Profile`.
    fn merge(&self, planner: &mut Planner, name: &str, training: Training) -> Input;

    /// Adds the node `name`, which gives the merged profile `from` without the functions `names`.
    fn exclude(&self, planner: &mut Planner, name: &str, from: Input, names: &[String]) -> Input;

    /// The flags that use the merged profile, which is mounted as `profile::FOLDER`.
    fn use_profile(&self) -> Flags;

    /// The flags of a compilation whose code will be laid out anew after linking.
    fn before_rewriting(&self) -> Flags {
        Flags::default()
    }

    /// Adds `record.sh`, which runs `build.sh` and writes to `$RECORDS` what `applied` reads.
    fn record(&self, command: Command) -> Command;

    /// The hash of the name and the shape of each function of an instrumented compilation, whose
    /// inputs `installed` and `records` the context has. Empty if they do not tell.
    fn instrumented_functions(&self, context: &Context) -> Result<HashSet<[u64; 2]>>;

    /// How much of `profile` the compilers applied, going by their `records`.
    fn applied(&self, context: &Context, profile: &Profile, records: TreeId) -> Result<Applied>;
}

/// What is merged into one profile.
pub struct Training {
    /// Folders of raw profiles, each with its weight, if it has one.
    pub raw: Vec<(Input, Option<f64>)>,
    /// Those of the instrumented compilation.
    pub records: Option<Input>,
    /// Those whose counts are merged apart from the rest.
    pub programs: Vec<Program>,
    /// Whether a lack of profiles is an answer, and no fault.
    pub may_be_empty: bool,
    pub after: NodeId,
}

impl Training {
    /// Gives a step the folders under `raw`, and `weigh.sh`, which tells their factors.
    pub fn mount(
        raw: &[(Input, Option<f64>)],
        command: Command,
        step: impl FnOnce(Command) -> Node,
    ) -> Node {
        let line = |(index, (_, weight)): (usize, &(Input, Option<f64>))| {
            format!("{index} {}\n", weight.unwrap_or(0.0))
        };
        let weights: String = raw.iter().enumerate().map(line).collect();
        let command = command.file("weigh.sh", include_str!("weigh.sh"));
        let node = step(command.var("WEIGHTS", weights));
        raw.iter()
            .enumerate()
            .fold(node, |node, (index, (folder, _))| {
                node.input(&format!("raw/{index}"), folder.clone())
            })
    }
}

pub struct Applied {
    /// Whether the records show any optimising compile that was given the profile.
    pub reached: bool,
    /// Whether they tell of every such compile.
    pub is_whole: bool,
    /// The share of the profile's weight in functions that it did not fit, with the heaviest ones' names.
    pub lost: (f64, String),
}

/// What a pass needs the `tools` step to find.
#[derive(Default)]
pub struct Needs {
    /// A compiler that can instrument, with a tool that merges its profiles.
    pub profiles: bool,
    /// Programs, each with the recipe's key that asks for it.
    pub programs: &'static [(&'static str, &'static str)],
}

pub struct Toolchain {
    pub family: &'static dyn Family,
    pub compiler: Compiler,
    /// Whether rustc writes the profiles, and not the C compiler.
    pub is_rust: bool,
    /// Without an image: the release that the project pins, for the machine's own rustup.
    pub rustup: Option<RustChannel>,
    /// For a rustc tree: the major version of the LLVM that instruments, if it is not the image's.
    pub stage0_llvm: Option<u32>,
    /// The values of `CHOOSING` in `build.env`.
    chosen: BTreeMap<&'static str, String>,
}

impl Toolchain {
    /// `image` is the variables that the image's definition sets.
    pub fn resolve(target: &Target, image: &BTreeMap<String, String>) -> Self {
        let build = &target.spec.build;
        let compiler = Compiler::of(target, image);
        let chosen = CHOOSING.into_iter();
        let chosen = chosen.filter_map(|name| Some((name, build.env.get(name)?.clone())));
        Self {
            family: match compiler {
                Compiler::Gcc { .. } => &gcc::Gcc,
                _ => &llvm::Llvm,
            },
            compiler,
            is_rust: match &build.system {
                BuildSystem::Cargo(_) => true,
                // Another stage 0 has the LLVM of the image's clang, or else `stage0_llvm`.
                BuildSystem::Rustc(rustc) => rustc.stage0 == Stage0::Image,
                _ => false,
            },
            rustup: None,
            stage0_llvm: None,
            chosen: chosen.collect(),
        }
    }

    /// Sets the variables that name the target and its tools.
    pub fn equip(&self, command: Command, target: &Target) -> Command {
        let [cc, cxx, ar] = self.family.programs();
        let command = command
            .var("TARGET", target.triple.to_string())
            .var("EXE", target.triple.exe())
            .var("RUN", "")
            .var("CC", cc)
            .var("CXX", cxx)
            .var("AR", ar);
        let command = cross::equip(command, target);
        match &self.compiler {
            // What training links against an instrumented library needs the same GCC's runtime.
            Compiler::Gcc { cc, cxx } => command.var("CC", cc).var("CXX", cxx),
            _ => command,
        }
    }

    /// The flags of a plain build.
    pub fn flags(&self, target: &Target) -> Flags {
        let flags = self.family.flags(target);
        // clang-cl finds its SDK through `INCLUDE` and `LIB`.
        match target.spec.sysroot.is_some() && target.triple.system != System::WindowsMsvc {
            true => flags.and(&Flags::driver(format!(
                "--sysroot={}",
                step::path("sysroot")
            ))),
            false => flags,
        }
    }

    /// A step that sees the very compilers that a compilation does, to ask them or their tools.
    fn step(&self, planner: &Planner, name: &str, mut command: Command) -> Node {
        for (name, value) in &self.chosen {
            command = command.var(name, value);
        }
        if let Some(channel) = &self.rustup {
            command = command.var("RUSTUP_TOOLCHAIN", &**channel);
        }
        if let Some(major) = self.stage0_llvm {
            command = command.var("STAGE0_LLVM", major.to_string());
        } else if self.is_rust {
            command = command.var("COMPILER", "rustc");
        }
        let mentions = |folder: &str| self.chosen.values().any(|value| value.contains(folder));
        let in_source = mentions("/src/") || mentions("./");
        if in_source {
            command.writable = Some("src".to_owned());
        }
        let mut node = planner.step(name, command.output("OUT", "out"));
        if in_source {
            node = node.input("src", Input::Tree(planner.materials.source));
        }
        if mentions("inputs/") {
            node = planner.with_inputs(node, Some(&planner.target.spec.build.inputs));
        }
        node
    }
}

/// Adds the `tools` step, which records the tools' versions and checks that the passes can work.
pub fn check(planner: &mut Planner, needs: impl Iterator<Item = Needs>) -> NodeId {
    let (toolchain, needs) = (planner.toolchain, Vec::from_iter(needs));
    let programs = needs.iter().flat_map(|needs| needs.programs);
    let programs: String = programs
        .map(|(program, key)| format!("{program} {key}\n"))
        .collect();
    let command = planner
        .command(include_str!("tools.sh"))
        .var("NEEDED_TOOLS", programs);
    let cc = toolchain.chosen.get("CC").unwrap_or(&command.env["CC"]);
    let name = choice::program(cc).to_owned();
    let command = toolchain.family.check(
        toolchain,
        command.var("COMPILER_NAME", name),
        needs.iter().any(|needs| needs.profiles),
    );
    planner.add(toolchain.step(planner, "tools", command))
}
