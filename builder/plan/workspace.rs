//! `cargo` entries: the product, a Rust toolchain, compiles a workspace whose crates were fetched before.

use std::collections::BTreeMap;

use super::{Materials, Purpose, compiling};
use crate::error::Result;
use crate::exec::{Load, Node};
use crate::fetch::crates;
use crate::recipe::{Name, Target, WorkspaceWork};
use crate::step::{self, Command};
use crate::store::{Store, TreeId};

/// The crates of each input that a `cargo` entry compiles.
pub fn fetch_crates(
    store: &Store,
    target: &Target,
    inputs: &BTreeMap<Name, TreeId>,
) -> Result<BTreeMap<Name, TreeId>> {
    let spec = &target.spec;
    let entries = [&spec.train, &spec.benchmark, &spec.test]
        .into_iter()
        .flatten();
    let used: Vec<&Name> = entries
        .filter_map(|entry| Some(&entry.cargo.as_ref()?.input))
        .collect();
    let fetch = |(name, &tree): (&Name, &TreeId)| {
        if store.lookup(tree, "Cargo.lock")?.is_none() {
            return Err(target
                .error(&["inputs", name], format_args!("a `cargo` entry compiles `{name}`, which has no Cargo.lock at its top"))
                .help("`cargo generate-lockfile` writes one, which git must not ignore; `subdir` picks a workspace out of a larger tree"));
        }
        let vendored = crates::vendor(store, tree, &["Cargo.lock"])
            .map_err(|error| error.within(format_args!("input `{name}`")))?;
        Ok((name.clone(), vendored))
    };
    inputs
        .iter()
        .filter(|(name, _)| used.contains(name))
        .map(fetch)
        .collect()
}

pub fn command(command: Command, purpose: Purpose, work: &WorkspaceWork) -> Command {
    let packages = work.packages.iter().map(|it| format!("--package={it}"));
    let features = work.features.iter().map(|it| format!("--features={it}"));
    let arguments: String = packages
        .chain(features)
        .map(|word| format!(" {}", step::quote(&word)))
        .collect();
    let modes = Vec::from_iter(work.modes.iter().map(|mode| mode.name()));
    let script = ("workspace.sh", include_str!("workspace.sh"));
    compiling::command(command, purpose, script, &modes, &arguments, &work.env)
        .var("WORKSPACE", step::path(&folder("workspaces", work)))
        .var("CRATES", step::path(&folder("crates", work)))
}

/// Named after the input, because all benchmarks run in one step.
fn folder(kind: &str, work: &WorkspaceWork) -> String {
    format!("{kind}/{}", work.input)
}

/// Gives a step the workspace, its crates, and cores to compile them on.
pub fn mount(node: Node, materials: &Materials, work: &WorkspaceWork) -> Result<Node> {
    let tree = |among| compiling::fetched(among, &work.input);
    Ok(node
        .load(Load::Heavy)
        .input(&folder("workspaces", work), tree(&materials.inputs)?)
        .input(&folder("crates", work), tree(&materials.crates)?))
}
