//! Splits an installed toolchain into rustup's components, each in rust-installer's layout.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::recipe::{Component, Triple};
use crate::store::{Entry, Store, TreeBuilder, TreeId};

/// The target of a component that is the same everywhere.
pub const ANY_TARGET: &str = "*";

/// A component, for one target.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Part {
    pub component: Component,
    pub target: String,
}

impl Part {
    /// The owner of an installed file, as in the official release.
    fn of(path: &str, host: Triple) -> Self {
        let names: Vec<&str> = path.trim_end_matches(".exe").split('/').collect();
        let is_llvm_tool = |name: &str| name.starts_with("llvm-") || ["llc", "opt"].contains(&name);
        let (component, target) = match names[..] {
            ["lib", "rustlib", "src", ..] => (Component::RustSrc, Some(ANY_TARGET)),
            ["lib", "rustlib", target, "lib", ..] => (Component::RustStd, Some(target)),
            ["lib", "rustlib", _, "bin", name] if is_llvm_tool(name) => {
                (Component::LlvmTools, None)
            }
            ["bin", "cargo"]
            | ["share", "doc", "cargo", ..]
            | ["share", "zsh", ..]
            | ["etc", "bash_completion.d", ..] => (Component::Cargo, None),
            ["share", "man", _, name] if name.starts_with("cargo") => (Component::Cargo, None),
            ["bin", "cargo-clippy" | "clippy-driver"] | ["share", "doc", "clippy", ..] => {
                (Component::Clippy, None)
            }
            ["bin", "cargo-fmt" | "rustfmt"] | ["share", "doc", "rustfmt", ..] => {
                (Component::Rustfmt, None)
            }
            ["bin", "rust-analyzer"] | ["share", "doc", "rust-analyzer", ..] => {
                (Component::RustAnalyzer, None)
            }
            _ => (Component::Rustc, None),
        };
        let target = target.map_or_else(|| host.to_string(), str::to_owned);
        Self { component, target }
    }

    /// The name in channel manifests, where some have never lost their suffix.
    pub fn package(&self) -> String {
        use Component::*;
        match self.component {
            Clippy | Rustfmt | RustAnalyzer | LlvmTools => {
                format!("{}-preview", self.component.name())
            }
            Rustc | RustStd | Cargo | RustSrc => self.component.name().to_owned(),
        }
    }

    /// The tarball's name, less its ending. Bazel's rules_rust expects exactly this one.
    pub fn stem(&self, version: &str) -> String {
        match self.target.as_str() {
            ANY_TARGET => format!("{}-{version}", self.component.name()),
            target => format!("{}-{version}-{target}", self.component.name()),
        }
    }
}

/// The content of each component's tarball.
pub fn split(store: &Store, installed: TreeId, host: Triple) -> Result<BTreeMap<Part, TreeId>> {
    let mut parts: BTreeMap<Part, Vec<(String, Entry)>> = BTreeMap::new();
    for (path, entry) in store.walk(installed)? {
        let file = match entry {
            Entry::Dir(_) => continue,
            Entry::File { .. } => entry,
            Entry::Link(_) => followed(store, installed, &path)?,
        };
        if path.contains(['\n', '\r']) {
            return Err(Error::failed(format!(
                "rustup cannot install {path:?}, whose name has a line break"
            )));
        }
        parts
            .entry(Part::of(&path, host))
            .or_default()
            .push((path, file));
    }
    if store
        .lookup(installed, &format!("bin/rustc{}", host.exe()))?
        .is_none()
    {
        return Err(Error::failed(
            "`dist.format` is `rustup`, but the build installed no `bin/rustc`",
        ));
    }
    let trees = parts
        .into_iter()
        .map(|(part, files)| Ok((part.clone(), installer(store, &part, files)?)));
    trees.collect()
}

/// rustup refuses links, so each ships as a copy of its file.
fn followed(store: &Store, tree: TreeId, link: &str) -> Result<Entry> {
    match store.resolve(tree, link)? {
        Some((_, file @ Entry::File { .. })) => Ok(file),
        _ => Err(Error::failed(format!(
            "rustup installs no symbolic links, and `{link}` leads to no installed file that could take its place"
        ))),
    }
}

fn installer(store: &Store, part: &Part, files: Vec<(String, Entry)>) -> Result<TreeId> {
    let folder = match part.component {
        Component::RustStd => format!("{}-{}", part.package(), part.target),
        _ => part.package(),
    };
    let mut tree = TreeBuilder::new(store);
    let mut listing = String::new();
    for (path, file) in files {
        tree.insert(&format!("{folder}/{path}"), file)?;
        listing += &format!("file:{path}\n");
    }
    tree.file(&format!("{folder}/manifest.in"), listing, false)?;
    tree.file("components", format!("{folder}\n"), false)?;
    tree.file("rust-installer-version", "3\n", false)?;
    tree.finish()
}
