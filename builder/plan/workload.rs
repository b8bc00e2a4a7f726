//! The steps that run an entry of `train`, `test` or `benchmark` on an installed tree.

use super::{Planner, project, workspace};
use crate::error::{Error, Result};
use crate::exec::{Input, Node, Role};
use crate::recipe::{Work, Workload};
use crate::step::{self, Command};

#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    /// On an instrumented build. The word starts the step's name.
    Profile(&'static str),
    Test,
    Benchmark,
}

impl Planner<'_> {
    /// The node `KIND:NAME`, which runs an entry on the installed tree `prefix`.
    /// The entry's script is the file `run.sh`; `adapt` may put a script of its own around it.
    pub fn workload(
        &self,
        purpose: Purpose,
        entry: &Workload,
        prefix: Input,
        adapt: impl FnOnce(Command) -> Command,
    ) -> Result<Node> {
        let (kind, role) = match purpose {
            Purpose::Profile(kind) => (kind, Role::Train),
            Purpose::Test => ("test", Role::Test),
            Purpose::Benchmark => ("benchmark", Role::Measure),
        };
        let script = match entry.work() {
            Ok(Work::Run(script)) => script,
            Ok(Work::Cargo(_) | Work::Cmake(_)) => "",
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
            .var("PREFIX", step::path("prefix"))
            .var("BUILDER_PRODUCT_NAME", &*self.target.spec.name);
        if let Some(work) = &entry.cargo {
            command = workspace::command(command, purpose, work);
        }
        if let Some(work) = &entry.cmake {
            command = project::command(command, purpose, work);
        }
        if let Some(prepare) = &entry.prepare {
            *command.files.entry("prepare.sh".to_owned()).or_default() += prepare;
        }
        command.runs_product = true;
        // Only an entry that speaks of the source depends on it.
        let source = regex::Regex::new(r"\bSRC\b")?;
        let mut scripts = entry.prepare.as_deref().into_iter().chain([script]);
        let reads_source = scripts.any(|script| source.is_match(script));
        if reads_source {
            command = command.var("SRC", step::path("src"));
        }
        let mut node = self
            .step(format!("{kind}:{}", entry.name), adapt(command))
            .input("prefix", prefix);
        if reads_source {
            node = node.input("src", Input::Tree(self.materials.source));
        }
        if let Some(work) = &entry.cargo {
            node = workspace::mount(node, self.materials, work)?;
        }
        if let Some(work) = &entry.cmake {
            node = project::mount(node, self.materials, work)?;
        }
        let none = entry.has_modes().then(Vec::new);
        let node = self.with_inputs(node, entry.inputs.as_ref().or(none.as_ref()));
        let node = node.hint(
            "Exec format error",
            "start the target's programs as `$RUN \"$PREFIX/bin/NAME$EXE\"`",
        );
        Ok(Node {
            role,
            timeout: entry.timeout.map(|time| time.0),
            retry: entry.retry.clone(),
            slots: entry.slot.iter().cloned().collect(),
            ..node
        })
    }
}
