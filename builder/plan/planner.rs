//! The pieces that build systems and stages make their nodes from.

use std::collections::BTreeMap;

use super::cross::{Reach, runtime};
use super::toolchain::{self, Flags, Stage};
use crate::error::{Error, Result};
use crate::exec::{Action, Graph, Input, Load, Node, NodeId, Task};
use crate::image::Rootfs;
use crate::recipe::{Name, Target, Work, Workload};
use crate::step::{self, Command};
use crate::store::TreeId;

/// All that was fetched for one target.
pub struct Materials {
    pub source: TreeId,
    pub inputs: BTreeMap<Name, TreeId>,
    /// For each input that a `cargo` entry compiles, its crates.
    pub crates: BTreeMap<Name, TreeId>,
    pub rootfs: Rootfs,
    /// What `runtime_source` asked for.
    pub runtime: Option<TreeId>,
    pub reach: Reach,
}

pub struct Planner<'a> {
    pub graph: &'a mut Graph,
    pub target: &'a Target,
    pub materials: &'a Materials,
    /// The checks that a compilation planned now waits for.
    pub(super) gates: Vec<NodeId>,
    /// For the instrumented build, where clang has none for the target.
    pub(super) profile_runtime: Option<Input>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(graph: &'a mut Graph, target: &'a Target, materials: &'a Materials) -> Self {
        Self {
            graph,
            target,
            materials,
            gates: Vec::new(),
            profile_runtime: None,
        }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.graph.add(node)
    }

    /// Bash in the target's image, with its tools and the flags of a plain build.
    pub fn command(&self, script: impl Into<String>) -> Command {
        let Rootfs { tree, env, .. } = &self.materials.rootfs;
        let command = Command {
            image: *tree,
            image_env: env.clone(),
            ..Command::default()
        }
        .file("prelude.sh", include_str!("steps/prelude.sh"))
        .file("main.sh", script);
        Flags::new(self.target, &Stage::Plain)
            .export(toolchain::export_tools(command, self.target), |_| None)
    }

    pub fn step(&self, name: impl Into<String>, command: Command) -> Node {
        let node = Node::new(name, self.target.triple, Action::Run(command));
        match self
            .target
            .spec
            .sysroot
            .as_ref()
            .and_then(|name| self.materials.inputs.get(name))
        {
            Some(&tree) => node.input("sysroot", Input::Tree(tree)),
            None => node,
        }
    }

    pub fn task(&self, name: impl Into<String>, task: impl Task + 'static) -> Node {
        Node::new(name, self.target.triple, Action::Task(Box::new(task)))
    }

    /// Puts a node among those whose paths must agree.
    pub fn in_lane(&self, node: Node) -> Node {
        Node {
            lane: Some(format!("{} {}", self.target.spec.name, self.target.triple)),
            ..node
        }
    }

    /// The command of a compilation: in a writable source, with the stage's flags and `build.env`,
    /// installing into `$OUT`. Where `build.check` is due, it is the file `check.sh`.
    pub fn compile_command(
        &self,
        stage: &Stage,
        flags: &Flags,
        script: impl Into<String>,
    ) -> Command {
        let build = &self.target.spec.build;
        let mut command = Command {
            writable: Some("src".to_owned()),
            ..self.command(script)
        };
        command.env.extend(
            build
                .env
                .iter()
                .map(|(name, value)| (name.to_string(), value.clone())),
        );
        if let Some(check) = build.check.as_ref().filter(|_| stage.is_checked()) {
            command = command.file("check.sh", check);
        }
        if matches!(stage, Stage::Instrument) {
            // Builds run what they have just compiled, and that is no training.
            command = command.var("LLVM_PROFILE_FILE", step::path("tmp/unused-%m.profraw"));
        }
        flags
            .export(command, |name| build.env.get(name))
            .var("SRC", step::path("src"))
            .output("OUT", "out")
    }

    /// The node for a `compile_command`, with the source, `build.inputs` and the profile.
    pub fn compile(&self, stage: &Stage, command: Command) -> Node {
        let mut node = self
            .step(stage.name(), command)
            .input("src", Input::Tree(self.materials.source));
        if let Stage::Optimize(Some(profile)) = stage {
            node = node.input("profile", profile.clone());
        }
        if matches!(stage, Stage::Instrument) {
            node = self.with_profile_runtime(node);
        }
        let node = self.with_inputs(node, Some(&self.target.spec.build.inputs));
        self.in_lane(node)
            .after(self.gates.iter().copied())
            .load(Load::Heavy)
            .guard(|store, _, output| {
                match store
                    .subtree(output, "out")?
                    .map(|tree| store.files(tree))
                    .transpose()?
                {
                    Some(files) if !files.is_empty() => Ok(()),
                    _ => Err(Error::failed("the build installed no file")
                        .help("it must put the product into `$OUT`")),
                }
            })
    }

    /// For a node that links with the flags of `Stage::Instrument`.
    pub fn with_profile_runtime(&self, node: Node) -> Node {
        match &self.profile_runtime {
            Some(library) => node.input(runtime::FOLDER, library.clone()),
            None => node,
        }
    }

    /// Mounts the named inputs, or all of them, under `$INPUTS`.
    pub fn with_inputs(&self, node: Node, names: Option<&Vec<Name>>) -> Node {
        let chosen = self
            .materials
            .inputs
            .iter()
            .filter(|(name, _)| names.is_none_or(|names| names.contains(name)));
        chosen.fold(node, |node, (name, &tree)| {
            node.input(&format!("inputs/{name}"), Input::Tree(tree))
        })
    }

    /// The node `KIND:NAME`, which runs an entry on the installed tree `prefix`.
    /// The entry's script is the file `run.sh`; `adapt` may put a script of its own around it.
    pub fn workload(
        &self,
        kind: &str,
        entry: &Workload,
        prefix: Input,
        adapt: impl FnOnce(Command) -> Command,
    ) -> Result<Node> {
        let script = match entry.work() {
            Ok(Work::Run(script)) => script,
            Ok(Work::Cargo(_)) => "",
            _ => {
                return Err(Error::usage(format!(
                    "the {kind} entry `{}` has nothing to run",
                    entry.name
                )));
            }
        };
        let mut command = self
            .command(r#"exec "$BASH" -e -o pipefail "$BUILDER_ROOT/step/run.sh""#)
            .file("run.sh", script)
            .var("PREFIX", step::path("prefix"));
        if let Some(work) = &entry.cargo {
            command = super::workspace::command(command, kind, work);
        }
        command.runs_product = true;
        // Only an entry that speaks of the source depends on it.
        let reads_source = regex::Regex::new(r"\bSRC\b")?.is_match(script);
        if reads_source {
            command = command.var("SRC", step::path("src"));
        }
        let mut node = self
            .step(format!("{kind}:{}", entry.name), adapt(command))
            .input("prefix", prefix);
        if reads_source {
            node = node.input("src", Input::Tree(self.materials.source));
        }
        let node = match (&entry.cargo, &entry.inputs) {
            (Some(work), names) => {
                let node = super::workspace::mount(node, self.materials, work)?;
                self.with_inputs(node, Some(names.as_ref().unwrap_or(&Vec::new())))
            }
            (None, names) => self.with_inputs(node, names.as_ref()),
        };
        let node = node.hint(
            "Exec format error",
            "start the target's programs as `$RUN \"$PREFIX/bin/NAME$EXE\"`",
        );
        Ok(Node {
            timeout: entry.timeout.map(|time| time.0),
            retry: entry.retry.clone(),
            slots: entry.slot.iter().cloned().collect(),
            ..node
        })
    }
}
