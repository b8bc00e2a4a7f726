//! The programs beside the compiler. Each is built in a step of its own, from a profile of its own.

use serde_json::{Value, json};

use super::{Rustc, Shared, mount};
use crate::error::Result;
use crate::exec::{Context, Input, NodeId, Task};
use crate::plan::Planner;
use crate::plan::compilation::{Compilation, Program};
use crate::plan::toolchain::profile;
use crate::recipe::Component;
use crate::step;
use crate::store::{TreeBuilder, TreeId};

pub struct Tool {
    pub program: Program,
    component: Component,
    /// What bootstrap calls it.
    path: &'static str,
    /// Where its programs are installed. The first is the one that does the work.
    files: &'static str,
}

const fn tool(
    (name, main_crate): (&'static str, &'static str),
    component: Component,
    path: &'static str,
    files: &'static str,
) -> Tool {
    Tool {
        program: Program { name, main_crate },
        component,
        path,
        files,
    }
}

/// Those that take longest come first, so that on a machine that runs several at once the others end beside them.
#[rustfmt::skip]
const TOOLS: [Tool; 6] = [
    tool(("rust-analyzer", "rust_analyzer"), Component::RustAnalyzer, "src/tools/rust-analyzer", "bin/rust-analyzer"),
    tool(("cargo", "cargo"), Component::Cargo, "src/tools/cargo", "bin/cargo"),
    tool(("clippy", "clippy_driver"), Component::Clippy, "src/tools/clippy", "bin/clippy-driver bin/cargo-clippy"),
    tool(("rustdoc", "rustdoc_tool_binary"), Component::Rustc, "src/tools/rustdoc", "bin/rustdoc"),
    tool(("rustfmt", "rustfmt"), Component::Rustfmt, "src/tools/rustfmt", "bin/rustfmt bin/cargo-fmt"),
    tool(("macro-server", "rust_analyzer_proc_macro_srv"), Component::Rustc, "src/tools/rust-analyzer/crates/proc-macro-srv-cli", "libexec/rust-analyzer-proc-macro-srv"),
];

impl Rustc {
    pub(super) fn tools(&self) -> impl Iterator<Item = &'static Tool> + use<> {
        let components = self.build.components();
        (TOOLS.iter()).filter(move |tool| components.contains(&tool.component))
    }

    pub(super) fn tool(
        &self,
        planner: &mut Planner,
        shared: &Shared,
        compilation: &Compilation,
        tool: &Tool,
        interface: NodeId,
    ) -> Input {
        let flags = self.flags(planner, compilation);
        let mut own = Compilation {
            is_recorded: false,
            ..compilation.clone()
        };
        let name = tool.program.name;
        if let Some(whole) = own.mounts.get_mut(profile::FOLDER) {
            let node = planner.task(format!("{}-{name}-profile", own.name), OwnProfile(name));
            let node = planner.add(node.input("profile", whole.clone()));
            *whole = node.output("");
            own.variables.insert("PROFILE", step::path(profile::FOLDER));
        }
        let script = include_str!("steps/tool.sh");
        let node = self.part(planner, shared, (&own, name), &flags, script, |command| {
            command
                .file("parts.sh", include_str!("steps/parts.sh"))
                .var("TOOL", tool.path)
                .var("PROGRAMS", tool.files)
        });
        let node = match tool.component {
            // It does not link the compiler, but a step keeps the cores that it starts with, and the
            // compiler needs them all.
            Component::Cargo => node.after([interface]),
            _ => mount(node, "PARTS", interface.output("parts")),
        };
        planner.add(node).output("out")
    }
}

/// Picks a program's folder out of a profile. It is empty if training never ran the program.
struct OwnProfile(&'static str);

impl Task for OwnProfile {
    fn identity(&self) -> Value {
        json!({"own-profile": 1, "program": self.0})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let folder = format!("{}/{}", profile::PROGRAMS, self.0);
        match context.store.subtree(context.input("profile")?, &folder)? {
            Some(own) => Ok(own),
            None => TreeBuilder::new(context.store).finish(),
        }
    }
}
