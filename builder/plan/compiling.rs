//! What `cargo` and `cmake` entries share. The script of each defines `prepare`, which is never timed,
//! `compile` and `run_tests`, and these take a mode.

use std::collections::BTreeMap;

use super::Purpose;
use crate::error::{Error, Result};
use crate::exec::Input;
use crate::recipe::{Name, Variable};
use crate::step::Command;
use crate::store::TreeId;

/// Adds the script, `run.sh`, and for a benchmark, which has one mode, the untimed `prepare.sh`.
/// `arguments` is bash, and follows the mode in every call.
pub fn command(
    command: Command,
    purpose: Purpose,
    (name, script): (&str, &str),
    modes: &[&str],
    arguments: &str,
    env: &BTreeMap<Variable, String>,
) -> Command {
    let calling = |functions: &[&str]| {
        let mut text = format!(". \"$BUILDER_ROOT/step/{name}\"\n");
        for mode in modes {
            text.extend(
                functions
                    .iter()
                    .map(|it| format!("{it} {mode}{arguments}\n")),
            );
        }
        text
    };
    let command = (env.iter())
        .fold(command, |it, (name, value)| it.var(name, value))
        .file("compiling.sh", include_str!("compiling.sh"))
        .file(name, script);
    match purpose {
        Purpose::Benchmark => command
            .file("prepare.sh", calling(&["prepare"]))
            .file("run.sh", calling(&["compile"])),
        Purpose::Test => command.file("run.sh", calling(&["prepare", "run_tests"])),
        Purpose::Profile(_) => command.file("run.sh", calling(&["prepare", "compile"])),
    }
}

pub fn fetched(among: &BTreeMap<Name, TreeId>, input: &Name) -> Result<Input> {
    let tree = among.get(input).copied().map(Input::Tree);
    tree.ok_or_else(|| Error::failed(format!("the input `{input}` was not fetched")))
}
