//! The pieces that build systems and passes make their nodes from.

use std::collections::{BTreeMap, HashMap};

use super::allocator;
use super::compilation::{Compilation, Flags};
use super::cross::Reach;
use super::toolchain::Toolchain;
use crate::error::{Error, Result};
use crate::exec::{Action, Graph, Input, Load, Node, NodeId, Role, Task};
use crate::image::Rootfs;
use crate::recipe::{Name, Target};
use crate::step::{self, Command};
use crate::store::{Sha256, TreeId};

/// All that was fetched or resolved for one target.
pub struct Materials {
    pub source: TreeId,
    /// The id of the source's commit, if `build.commit` asks for it.
    pub commit: Option<String>,
    pub inputs: BTreeMap<Name, TreeId>,
    /// For each input that a `cargo` entry compiles, its crates.
    pub crates: BTreeMap<Name, TreeId>,
    /// The input of `compare.against`, as a side of a comparison.
    pub against: Option<TreeId>,
    pub rootfs: Rootfs,
    pub toolchain: Toolchain,
    /// What `runtime_source` asked for.
    pub runtime: Option<TreeId>,
    /// What `allocator_source` asked for.
    pub allocator: Option<TreeId>,
    pub reach: Reach,
}

pub struct Planner<'a> {
    pub graph: &'a mut Graph,
    pub target: &'a Target,
    pub materials: &'a Materials,
    pub toolchain: &'a Toolchain,
    /// The checks that every compilation waits for.
    pub(super) prerequisites: Vec<NodeId>,
    /// The library of `build.allocator`, which every compilation links.
    pub(super) allocator: Option<Input>,
    shared: HashMap<String, NodeId>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(graph: &'a mut Graph, target: &'a Target, materials: &'a Materials) -> Self {
        Self {
            graph,
            target,
            materials,
            toolchain: &materials.toolchain,
            prerequisites: Vec::new(),
            allocator: None,
            shared: HashMap::new(),
        }
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.graph.add(node)
    }

    /// Adds a node that several compilations of this target share, unless an earlier one has.
    pub fn add_once(&mut self, node: Node) -> NodeId {
        let known = self.shared.entry(node.name.clone());
        *known.or_insert_with(|| self.graph.add(node))
    }

    /// Bash in the target's image, with its tools and the flags of a plain build.
    pub fn command(&self, script: impl Into<String>) -> Command {
        let Rootfs { tree, env, .. } = &self.materials.rootfs;
        let command = Command {
            image: *tree,
            image_env: env.clone(),
            ..Command::default()
        }
        .file("prelude.sh", include_str!("prelude.sh"))
        .file("main.sh", script);
        let command = self.toolchain.equip(command, self.target);
        self.toolchain.flags(self.target).export(command, |_| None)
    }

    pub fn step(&self, name: impl Into<String>, command: Command) -> Node {
        let node = Node::new(name, self.target.triple, Action::Run(command));
        let sysroot = self.target.spec.sysroot.as_ref();
        match sysroot.and_then(|name| self.materials.inputs.get(name)) {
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

    /// The toolchain's flags, then those of the compilation.
    pub fn flags(&self, compilation: &Compilation) -> Flags {
        self.toolchain.flags(self.target).and(&compilation.flags)
    }

    /// The command of a compilation: in a writable source, with `build.env` and `flags`,
    /// installing into `$OUT`. Where `build.check` is due, it is the file `check.sh`.
    pub fn compile_command(
        &self,
        compilation: &Compilation,
        flags: &Flags,
        script: impl Into<String>,
    ) -> Command {
        let build = &self.target.spec.build;
        let mut command = Command {
            writable: Some("src".to_owned()),
            ..self.command(script)
        };
        for (name, value) in &build.env {
            command = command.var(name, value);
        }
        for (name, value) in &compilation.variables {
            command = command.var(name, value);
        }
        if let Some(check) = build.check.as_ref().filter(|_| compilation.is_checked) {
            command = command.file("check.sh", check);
        }
        if compilation.is_recorded {
            let command_with = self.toolchain.family.record(command);
            command = command_with.output("RECORDS", "records");
        }
        let own = |name: &str| compilation.variables.get(name).or(build.env.get(name));
        let command = flags.export(command, own);
        allocator::link(command, self.target)
            .var("SRC", step::path("src"))
            .output("OUT", "out")
    }

    /// The node for a `compile_command`, with the source, `build.inputs` and the compilation's mounts.
    pub fn compile(&self, compilation: &Compilation, command: Command) -> Node {
        let mut node = self
            .step(compilation.name, command)
            .input("src", Input::Tree(self.materials.source));
        node.inputs.extend(compilation.mounts.clone());
        if let Some(library) = &self.allocator {
            node = node.input(allocator::FOLDER, library.clone());
        }
        let node = self.with_inputs(node, Some(&self.target.spec.build.inputs));
        self.in_lane(self.with_resume(self.with_commit(node)))
            .after(self.prerequisites.iter().chain(&compilation.after).copied())
            .role(Role::Compile)
            .load(Load::Heavy)
            .guard(|store, _, output| {
                let installed = store.subtree(output, "out")?;
                match installed.map(|tree| store.files(tree)).transpose()? {
                    Some(files) if !files.is_empty() => Ok(()),
                    _ => Err(Error::failed("the build installed no file")
                        .help("it must put the product into `$OUT`")),
                }
            })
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

    /// Names the code that a profile is gathered on. A profile of the same origin is sure to fit.
    pub fn origin(&self) -> Result<Sha256> {
        let (spec, materials) = (&self.target.spec, self.materials);
        let names = spec.build.inputs.iter().chain(&spec.sysroot);
        let inputs: Vec<_> = names.map(|name| materials.inputs.get(name)).collect();
        Sha256::of_json(&(&spec.build, materials.source, inputs, materials.rootfs.tree))
    }
}
