//! `build.rustc`: a Rust toolchain, by the tree's own bootstrap. One compiler of the tree's version
//! builds every stage, so a stage costs one compiler and its tools.
//!
//! ```text
//! bootstrap ─▶ stage0 ─▶ STAGE-compiler ─┬▶ STAGE-library ─────────────────┬▶ STAGE
//!                                        └▶ STAGE-interface ─▶ STAGE-TOOL ─┘
//! ```

mod compiler;
mod config;
mod fetch;
mod files;
mod fit;
mod llvm;
#[cfg(test)]
mod tests;
mod tools;

use config::Config;
use llvm::OwnLlvm;

use super::{BuildSystem, Compilation, Compiled, Materials, Planner};
use crate::error::Result;
use crate::exec::{Input, Load, Node, NodeId};
use crate::fetch::Fetcher;
use crate::image;
use crate::plan::compilation::Flags;
use crate::recipe::{Llvm, RustcBuild, Stage0, System, Target};
use crate::step::{self, Command};
use crate::store::TreeId;

/// The suites that judge a compiler with no need for its build tree.
const SUITES: [&str; 7] = [
    "tests/assembly-llvm",
    "tests/codegen-llvm",
    "tests/codegen-units",
    "tests/incremental",
    "tests/mir-opt",
    "tests/pretty",
    "tests/ui",
];

pub struct Rustc {
    build: RustcBuild,
    config: Config,
    crates: TreeId,
    /// Stage 0, unless it is the image's compiler.
    given: Option<TreeId>,
    /// Whether stage 0 is known to be of the tree's version, so that the tree need not be built first.
    is_stage0_ready: bool,
    suites: Vec<String>,
    own_llvm: Option<OwnLlvm>,
    /// LLVM's headers, unless they are the image's or the tree's.
    headers: Option<TreeId>,
    /// The source of jemalloc, if the tree's crates have it.
    jemalloc: Option<TreeId>,
}

/// What all the steps of a stage build with.
struct Shared {
    bootstrap: Input,
    /// What stands in place of the image's LLVM.
    llvm: Option<Input>,
    stage0: Input,
}

impl Rustc {
    pub fn new(
        build: &RustcBuild,
        target: &Target,
        materials: &Materials,
        fetcher: &Fetcher,
    ) -> Result<Self> {
        let (store, source) = (fetcher.store, materials.source);
        let has = |path: &str| store.lookup(source, path).map(|found| found.is_some());
        let Some(version) = store
            .read_text(source, "src/version")?
            .filter(|_| has("src/bootstrap").unwrap_or(false))
        else {
            return Err(target.error(&["source"], "`build.rustc` needs a rustc tree, and this source has no src/version and src/bootstrap").help("`subdir` picks the tree out of a package"));
        };
        if !target.spec.version.starts_with(version.trim()) {
            return Err(target.error(
                &["version"],
                format_args!(
                    "the source is Rust {}, not {}",
                    version.trim(),
                    target.spec.version
                ),
            ));
        }
        let config = Config::new(build, store, source, target.triple.system)?;
        let own_llvm = (build.llvm == Llvm::Tree)
            .then(|| OwnLlvm::new(&config, target, store, source))
            .transpose()?;
        let stage0 = image::stage0(
            store,
            target,
            build,
            &materials.inputs,
            materials.rootfs.tree,
        )?;
        let release = stage0.map(|(_, release)| release);
        fit::check(build, release.as_deref(), target, materials, store)?;
        let suites: Vec<String> = match &build.suites {
            Some(chosen) => chosen.iter().map(ToString::to_string).collect(),
            None => SUITES
                .into_iter()
                .filter(|suite| has(suite).unwrap_or(false))
                .map(str::to_owned)
                .collect(),
        };
        if let Some(absent) = suites.iter().find(|suite| !has(suite).unwrap_or(false)) {
            return Err(target.error(
                &["build", "rustc", "suites"],
                format_args!("the source has no {absent}"),
            ));
        }
        if let Some(absent) = build.skip.keys().find(|test| !has(test).unwrap_or(false)) {
            return Err(target.error(
                &["build", "rustc", "skip", absent],
                format_args!("the source has no {absent}"),
            ));
        }
        let given = match &build.stage0 {
            Stage0::Image => None,
            Stage0::Pinned => Some(fetch::pinned_stage0(fetcher, source, target.triple)?),
            Stage0::Input(name) => materials.inputs.get(name).copied(),
        };
        let library = match &build.llvm {
            Llvm::Input(name) => materials.inputs.get(name),
            Llvm::Image | Llvm::Tree => None,
        };
        let headers = match library.zip(materials.rootfs.tree) {
            Some((&library, image)) => fetch::headers(fetcher, library, image)?,
            None => None,
        };
        let crates = fetch::crates(store, source, build)?;
        Ok(Self {
            build: build.clone(),
            config,
            is_stage0_ready: release.is_some_and(|it| RustcBuild::is_of_tree(target, &it)),
            own_llvm,
            suites,
            given,
            headers,
            jemalloc: fetch::jemalloc(store, [source, crates])?,
            crates,
        })
    }

    /// A step in the source, with its crates and the scripts that drive bootstrap.
    fn in_tree(
        &self,
        planner: &Planner,
        name: &str,
        compilation: &Compilation,
        flags: &Flags,
        script: &str,
        adapt: impl FnOnce(Command) -> Command,
    ) -> Node {
        let mut command = planner
            .compile_command(compilation, flags, script)
            .file("tree.sh", include_str!("steps/tree.sh"))
            .file("wrapper.sh", include_str!("steps/wrapper.sh"))
            .file("pruned_crates.py", include_str!("steps/pruned_crates.py"))
            .var("SCRIPTS", step::path(step::SCRIPTS))
            .var("BOOTSTRAP_TOML", self.config.unstamped());
        // `build.check` needs the library, so that step alone runs it.
        command.files.remove("check.sh");
        let node = Node {
            name: name.to_owned(),
            ..planner.compile(compilation, adapt(command))
        };
        mount(node, "CRATES", Input::Tree(self.crates))
    }

    fn shared(&self, planner: &mut Planner) -> Shared {
        let none = &Flags::default();
        let node = self.in_tree(
            planner,
            "bootstrap",
            &Compilation::baseline(),
            none,
            include_str!("steps/bootstrap.sh"),
            |command| command.var("BOOTSTRAP_TOML", ""),
        );
        let node = mount(node, "GIVEN", self.given.map(Input::Tree));
        let bootstrap = planner.add_once(node).output("out");
        // A stage 0 that is built here needs an LLVM before any stage has one, and goes on loading it.
        let first = Compilation {
            name: "stage0",
            ..Compilation::baseline()
        };
        let llvm = (self.own_llvm.as_ref())
            .filter(|_| !self.is_stage0_ready || !is_linux(planner))
            .map(|own| own.compile(planner, &first, None))
            .or(self.headers.map(Input::Tree));
        let node = self.in_tree(
            planner,
            "stage0",
            &Compilation::baseline(),
            none,
            include_str!("steps/stage0.sh"),
            |command| command,
        );
        let node = mount(node, "GIVEN", bootstrap.clone());
        let node = mount(node, "LLVM", llvm.clone());
        Shared {
            stage0: planner.add_once(node).output("out"),
            bootstrap,
            llvm,
        }
    }
}

impl BuildSystem for Rustc {
    fn compile(&self, planner: &mut Planner, compilation: &Compilation) -> Result<Compiled> {
        let mut shared = self.shared(planner);
        let files = self.files(planner, &shared);
        // The library that ships. An input's joins when the parts are put together, and costs no compiler.
        let llvm = match (&self.own_llvm, &self.build.llvm) {
            (Some(own), _) if is_linux(planner) => {
                let own = own.compile(planner, compilation, self.processor(compilation));
                shared.llvm.get_or_insert_with(|| own.clone());
                Some(own)
            }
            (Some(_), _) => shared.llvm.clone(),
            (None, Llvm::Input(name)) => {
                planner.materials.inputs.get(name).copied().map(Input::Tree)
            }
            (None, _) => None,
        };
        let compiler = self.compiler(planner, &shared, compilation);
        let interface = Self::interface(planner, compilation.name, compiler);
        let mut parts = vec![("compiler", compiler.output("out"))];
        for tool in self.tools() {
            let built = self.tool(planner, &shared, compilation, tool, interface);
            parts.push((tool.program.name, built));
        }
        let library = self.library(planner, &shared, compilation, compiler);
        parts.extend([("library", library), ("files", files)]);
        // The counts do not depend on it, so another allocator costs no training.
        if !compilation.counts_only {
            parts.extend(self.allocator(planner).map(|it| ("allocator", it)));
        }

        let command = planner
            .command(include_str!("steps/assemble.sh"))
            .var("RUSTC_COMPONENTS", self.components())
            .output("OUT", "out");
        let node = planner.step(compilation.name, command);
        let node = (parts.into_iter()).fold(node, |node, (name, part)| {
            node.input(&format!("parts/{name}"), part)
        });
        let node = planner.add(mount(node, "LLVM", llvm).load(Load::Light));
        Ok(Compiled {
            installed: node.output("out"),
            records: compiler::proves_use(planner, compilation).then(|| compiler.output("records")),
            profiled: (self.build.llvm != Llvm::Tree).then(|| compiler.output("out/lib")),
            programs: self.tools().map(|tool| tool.program).collect(),
            for_tests: shared.llvm,
            ..Compiled::by(compiler, compilation)
        })
    }

    fn own_tests(
        &self,
        planner: &mut Planner,
        product: &Input,
        built_llvm: Option<Input>,
    ) -> Option<NodeId> {
        if self.suites.is_empty() {
            return None;
        }
        let shared = self.shared(planner);
        let script = include_str!("steps/suites.sh");
        let node = self.in_tree(
            planner,
            "suites",
            &Compilation::baseline(),
            &Flags::default(),
            script,
            |command| {
                let skipped = self.build.skip.keys().map(ToString::to_string);
                command
                    .var("SUITES", self.suites.join("\n"))
                    .var("SKIPPED", Vec::from_iter(skipped).join("\n"))
            },
        );
        let node = mount(
            mount(node, "GIVEN", shared.bootstrap),
            "PRODUCT",
            product.clone(),
        );
        // The suites ask it for its version and back ends, and run its FileCheck.
        let node = mount(node, "LLVM", built_llvm.or(shared.llvm)).hint(
            r"^Some tests failed|^test result: FAILED",
            "`build.rustc.skip` leaves out a test that cannot pass here: `{tests/ui/NAME.rs: the reason}`",
        );
        // It installs nothing.
        Some(planner.add(Node {
            guard: None,
            ..node
        }))
    }
}

fn is_linux(planner: &Planner) -> bool {
    planner.target.triple.system == System::Linux
}

/// Gives a step the input, if there is one, and its path in `variable`.
fn mount(mut node: Node, variable: &str, input: impl Into<Option<Input>>) -> Node {
    let Some(input) = input.into() else {
        return node;
    };
    let folder = variable.to_lowercase();
    if let crate::exec::Action::Run(command) = &mut node.action {
        command.env.insert(variable.to_owned(), step::path(&folder));
    }
    node.input(&folder, input)
}
