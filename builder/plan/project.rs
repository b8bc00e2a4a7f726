//! `cmake` entries: the product, a clang or an lld, compiles and links a project.

use super::system::cmake;
use super::{Materials, Purpose, compiling};
use crate::error::Result;
use crate::exec::{Load, Node};
use crate::recipe::{ProjectWork, Target};
use crate::step::{self, Command};
use crate::store::{Sha256, Store};

/// Fails for an entry whose input is no CMake project, which would otherwise show after the build.
pub fn check(target: &Target, materials: &Materials, store: &Store) -> Result<()> {
    let spec = &target.spec;
    for entry in spec.train.iter().chain(&spec.benchmark).chain(&spec.test) {
        if let Some(work) = &entry.cmake
            && let Some(&tree) = materials.inputs.get(&work.input)
            && let Some(file) = cmake::absent_top_file(&work.cmake(), store, tree)?
        {
            let (name, input) = (&entry.name, &work.input);
            let message = format!("the entry `{name}` compiles `{input}`, which has no {file}");
            return Err(target
                .error(&["inputs", input], message)
                .help("the entry's `cmake.dir` names the folder of the top CMakeLists.txt"));
        }
    }
    Ok(())
}

pub fn command(command: Command, purpose: Purpose, work: &ProjectWork) -> Command {
    let modes = Vec::from_iter(work.modes.iter().map(|mode| mode.name()));
    let script = ("project.sh", include_str!("project.sh"));
    // Tells what `prepare` keeps for one entry from what it keeps for another.
    let identity = format!(" {}", Sha256::of(format!("{work:?}")).short());
    let linking = work.modes.iter().filter(|mode| mode.only_links());
    let linking = Vec::from_iter(linking.map(|mode| mode.name()));
    let mut command =
        (command.var("CC", "clang").var("CXX", "clang++")).var("LINKING_MODES", linking.join(" "));
    if let Purpose::Profile(_) = purpose {
        // Without this lld ends by `_exit`, and writes no profile.
        command = command.var("LLD_IN_TEST", "1");
    }
    let command = compiling::command(command, purpose, script, &modes, &identity, &work.env);
    cmake::with_configure(command, &work.cmake(), &folder(work))
        .var("PROJECT", step::path(&folder(work)))
}

/// Named after the input, because all benchmarks run in one step.
fn folder(work: &ProjectWork) -> String {
    format!("projects/{}", work.input)
}

/// Gives a step the project, and cores to compile it on.
pub fn mount(node: Node, materials: &Materials, work: &ProjectWork) -> Result<Node> {
    let tree = compiling::fetched(&materials.inputs, &work.input)?;
    Ok(node.load(Load::Heavy).input(&folder(work), tree))
}
