//! The steps that build one stage's compiler, and the standard library with it.

use super::{Rustc, Shared, is_linux, mount};
use crate::exec::{Input, Node, NodeId};
use crate::plan::Planner;
use crate::plan::compilation::{Compilation, Flags};
use crate::recipe::Linker;
use crate::step::Command;

const COMPILER: &str = include_str!("steps/compiler.sh");

/// Lets the linker make calls between crates direct. In the official release, four calls in ten
/// of the driver's hot code go through the global offset table.
const DIRECT_CALLS: [&str; 2] = ["-Zrelax-elf-relocations=yes", "-Clink-arg=-Wl,-Bsymbolic"];

/// Whether the stage's compiler step has the output `records`, and its programs a section of hot code.
pub(super) fn proves_use(planner: &Planner, compilation: &Compilation) -> bool {
    is_linux(planner) && compilation.is_recorded
}

impl Rustc {
    /// A stage's `target-cpu`. The counts fit without it, so builds for several processors share one training.
    pub(super) fn processor(&self, compilation: &Compilation) -> Option<&str> {
        (self.build.target_cpu.as_deref()).filter(|_| !compilation.counts_only)
    }

    /// The flags that wrapper.sh gives the crates of the compiler and of the tools.
    pub(super) fn flags(&self, planner: &Planner, compilation: &Compilation) -> Flags {
        let mut rust = compilation.flags.rust.clone();
        let cpu = self.processor(compilation);
        rust.extend(cpu.map(|cpu| format!("-Ctarget-cpu={cpu}")));
        if is_linux(planner) {
            rust.extend(DIRECT_CALLS.map(str::to_owned));
        }
        if compilation.counts_only {
            // With fewer, a compiler's indirect calls use up the counters.
            rust.push("-Cllvm-args=-vp-counters-per-site=4".to_owned());
        }
        if proves_use(planner, compilation) {
            rust.push("-Clink-arg=-Wl,-z,keep-text-section-prefix".to_owned());
        }
        Flags {
            rust,
            ..Flags::default()
        }
    }

    /// The step `STAGE-PART`, which runs bootstrap on stage 0 under the toolchain's own version string.
    pub(super) fn part(
        &self,
        planner: &Planner,
        shared: &Shared,
        (compilation, part): (&Compilation, &str),
        flags: &Flags,
        script: &str,
        adapt: impl FnOnce(Command) -> Command,
    ) -> Node {
        // Counters are placed before LTO would begin, so the profile is the same without it.
        let lto = match compilation.counts_only {
            true => "off",
            false => self.config.lto(),
        };
        let name = format!("{}-{part}", compilation.name);
        let settings = self.config.stamped(planner.materials.source);
        let node = self.in_tree(planner, &name, compilation, flags, script, |command| {
            adapt(
                command
                    .var("BOOTSTRAP_TOML", settings)
                    .var("RUSTC_LTO", lto),
            )
        });
        let node = mount(node, "STAGE0", shared.stage0.clone());
        mount(node, "LLVM", shared.llvm.clone())
    }

    /// Its output `out` has `rustc` and the driver, and `parts` what later steps go on from.
    pub(super) fn compiler(
        &self,
        planner: &mut Planner,
        shared: &Shared,
        compilation: &Compilation,
    ) -> NodeId {
        let linker = match is_linux(planner) && self.build.linker == Linker::Lld {
            true => "lld",
            false => "system",
        };
        let proves_use = proves_use(planner, compilation);
        let script = match proves_use {
            true => include_str!("steps/optimized.sh"),
            false => COMPILER,
        };
        let flags = self.flags(planner, compilation);
        let part = (compilation, "compiler");
        let node = self.part(planner, shared, part, &flags, script, |command| {
            let command = command.var("RUSTC_LINKER", linker).output("PARTS", "parts");
            match proves_use {
                true => command.file("compiler.sh", COMPILER),
                false => command,
            }
        });
        planner.add(node)
    }

    /// The step whose output `parts` the stage's tools link against.
    pub(super) fn interface(planner: &mut Planner, stage: &str, compiler: NodeId) -> NodeId {
        if !is_linux(planner) {
            return compiler;
        }
        let command = planner.command(include_str!("steps/interface.sh"));
        let node = planner.step(format!("{stage}-interface"), command.output("OUT", "parts"));
        let node = mount(node, "WHOLE", compiler.output("parts"));
        planner.add(node)
    }

    pub(super) fn library(
        &self,
        planner: &mut Planner,
        shared: &Shared,
        compilation: &Compilation,
        compiler: NodeId,
    ) -> Input {
        let host = planner.target.triple.to_string();
        let targets = self.build.std_targets.iter().map(|target| &**target);
        let targets = std::collections::BTreeSet::from_iter(targets.filter(|it| *it != host));
        let check = planner.target.spec.build.check.as_ref();
        let check = check.filter(|_| compilation.is_checked);
        // Users' programs link it, so it gets none of the stage's flags.
        let plain = Compilation {
            name: compilation.name,
            variables: compilation.variables.clone(),
            ..Compilation::default()
        };
        let (part, script) = ((&plain, "library"), include_str!("steps/library.sh"));
        let node = self.part(planner, shared, part, &plain.flags, script, |command| {
            let command = check
                .iter()
                .fold(command, |it, check| it.file("check.sh", *check));
            command
                .file("parts.sh", include_str!("steps/parts.sh"))
                .var("RUSTC_STD_TARGETS", Vec::from_iter(targets).join(","))
        });
        let node = mount(node, "PARTS", compiler.output("parts"));
        let node = mount(node, "COMPILER", compiler.output("out"));
        planner.add(node).output("out")
    }
}
