//! The `build.rustc` key: a Rust toolchain, made by the tree's own bootstrap.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Typed;

use super::{BootstrapConfig, InnerPath, Name, Origin, RESERVED_SETTINGS, System, Target};
use crate::error::Result;

/// Rust 1.92 is the first whose bootstrap has all the settings that the steps use.
const OLDEST_MINOR: u32 = 92;

/// A Rust toolchain, built from a rustc tree.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RustcBuild {
    /// Settings of `bootstrap.toml`: a map, or the text of such a file.
    #[schemars(with = "Typed")]
    pub config: BootstrapConfig,
    /// What ships beside `rustc` and `rust-std`. By default `cargo`, `clippy`, `rustfmt`, `rust-src`.
    components: Option<Vec<Component>>,
    /// Further targets to build the standard library for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub std_targets: Vec<Name>,
    /// `image`, `tree`, or the name of an input that holds a `libLLVM`.
    #[schemars(with = "String")]
    pub llvm: Llvm,
    /// `image`, `pinned`, or the name of an input that holds a Rust toolchain.
    #[schemars(with = "String")]
    pub stage0: Stage0,
    /// The oldest processor that the compiler must run on, such as `x86-64-v3`.
    pub target_cpu: Option<Name>,
    pub allocator: Allocator,
    /// Whether jemalloc asks Linux for transparent huge pages: faster, for more memory. On by default.
    pub huge_pages: Option<bool>,
    /// What the new compiler links programs with on Linux, unless told otherwise.
    pub linker: Linker,
    /// The tree's tests that the unpacked toolchain must pass. By default the main suites it has.
    pub suites: Option<Vec<InnerPath>>,
    /// Files and folders that `suites` leave out, each with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub skip: BTreeMap<InnerPath, String>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Rustc,
    RustStd,
    Cargo,
    Clippy,
    Rustfmt,
    RustSrc,
    RustAnalyzer,
    LlvmTools,
}

impl Component {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rustc => "rustc",
            Self::RustStd => "rust-std",
            Self::Cargo => "cargo",
            Self::Clippy => "clippy",
            Self::Rustfmt => "rustfmt",
            Self::RustSrc => "rust-src",
            Self::RustAnalyzer => "rust-analyzer",
            Self::LlvmTools => "llvm-tools",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Name", into = "String")]
pub enum Llvm {
    #[default]
    Image,
    Tree,
    Input(Name),
}

impl From<Name> for Llvm {
    fn from(name: Name) -> Self {
        match &*name {
            "image" => Self::Image,
            "tree" => Self::Tree,
            _ => Self::Input(name),
        }
    }
}

impl From<Llvm> for String {
    fn from(llvm: Llvm) -> Self {
        match llvm {
            Llvm::Image => "image".to_owned(),
            Llvm::Tree => "tree".to_owned(),
            Llvm::Input(name) => name.to_string(),
        }
    }
}

/// The compiler that the build starts from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Name", into = "String")]
pub enum Stage0 {
    #[default]
    Image,
    /// The release that the tree's `src/stage0` pins.
    Pinned,
    Input(Name),
}

impl From<Name> for Stage0 {
    fn from(name: Name) -> Self {
        match &*name {
            "image" => Self::Image,
            "pinned" => Self::Pinned,
            _ => Self::Input(name),
        }
    }
}

impl From<Stage0> for String {
    fn from(stage0: Stage0) -> Self {
        match stage0 {
            Stage0::Image => "image".to_owned(),
            Stage0::Pinned => "pinned".to_owned(),
            Stage0::Input(name) => name.to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Allocator {
    #[default]
    Jemalloc,
    System,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Linker {
    #[default]
    Lld,
    System,
}

impl RustcBuild {
    /// In one order, so that reordering the list builds nothing again.
    pub fn components(&self) -> std::collections::BTreeSet<Component> {
        use Component::*;
        let chosen = self.components.as_deref();
        let chosen = chosen.unwrap_or(&[Cargo, Clippy, Rustfmt, RustSrc]);
        [Rustc, RustStd].iter().chain(chosen).copied().collect()
    }

    /// Whether the Rust `release` is of the tree's own version, but for the last number.
    pub fn is_of_tree(target: &Target, release: &str) -> bool {
        minor(&target.spec.version) == minor(release)
    }

    /// Fails unless the Rust `release` can build the target's tree.
    pub fn check_stage0(target: &Target, release: &str) -> Result<()> {
        match minor(&target.spec.version).zip(minor(release)) {
            Some((tree, given)) if tree != given && tree.checked_sub(1) != Some(given) => {
                let message = format!(
                    "Rust 1.{tree} is built by 1.{tree} or the release before it, and stage 0 is {release}"
                );
                Err(target.error(&["build", "rustc", "stage0"], message).help(format!(
                    "name an input `{{rust: \"1.{tree}\"}}` here, or `pinned` for the release that the tree names"
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check(&self, target: &Target) -> Result<()> {
        let error = |key, message: &str| Err(target.error(&["build", "rustc", key], message));
        if target.triple.is_windows() {
            return Err(target
                .error(
                    &["build", "rustc"],
                    format_args!(
                        "`build.rustc` makes compilers for Linux and macOS, not for {}",
                        target.triple
                    ),
                )
                .help("to compile for Windows with one of those, list it in `std-targets`"));
        }
        if minor(&target.spec.version).is_some_and(|minor| minor < OLDEST_MINOR) {
            let message = format!(
                "`build.rustc` builds Rust 1.{OLDEST_MINOR} and later, not {}",
                target.spec.version
            );
            return Err(target.error(&["version"], message));
        }
        if let Some((test, _)) = self.skip.iter().find(|(_, why)| why.trim().is_empty()) {
            return error("skip", &format!("{test} is left out with no reason"));
        }
        let may_be_own = target.spec.build.env.contains_key("RUST_TARGET_PATH");
        let mut names = self.std_targets.iter();
        if let Some(name) = names.find(|name| !may_be_own && !name.contains(['-', '.'])) {
            let message = format!("`{name}` is no target such as `wasm32-unknown-unknown`");
            return error("std-targets", &message);
        }
        if let Some((table, key, instead)) = RESERVED_SETTINGS
            .iter()
            .find(|(table, key, _)| self.config.get(table, key).is_some())
        {
            return error(
                "config",
                &format!("builder sets `{table}.{key}` itself: use the recipe's `{instead}`"),
            );
        }
        if self.target_cpu.as_deref() == Some("native") {
            return error(
                "target-cpu",
                "`native` differs from one machine to the next: name a processor, such as `x86-64-v3`",
            );
        }
        let is_linux = target.triple.system == System::Linux;
        if self.huge_pages == Some(true) && !(is_linux && self.allocator == Allocator::Jemalloc) {
            return error("huge-pages", "`huge-pages` needs jemalloc on Linux");
        }
        if let Stage0::Input(name) = &self.stage0 {
            target
                .check_input(&["build", "rustc", "stage0"], name)
                .map_err(|error| {
                    error.help("`stage0` is `image`, `pinned`, or the name of an input")
                })?;
            let origin = target.spec.inputs.get(name).map(|input| &input.origin);
            if let Some(Origin::Rust { channel, .. }) = origin {
                Self::check_stage0(target, channel)?;
            }
        }
        match &self.llvm {
            Llvm::Input(_) if !is_linux => error(
                "llvm",
                "only on Linux can an input supply LLVM: use `image` or `tree`",
            ),
            Llvm::Input(name) => target
                .check_input(&["build", "rustc", "llvm"], name)
                .map_err(|error| error.help("`llvm` is `image`, `tree`, or the name of an input")),
            Llvm::Image | Llvm::Tree => Ok(()),
        }
    }
}

/// 96, for `1.96.0-acme`.
fn minor(version: &str) -> Option<u32> {
    let mut numbers = version.strip_prefix("1.")?.split(['.', '-']);
    numbers.next()?.parse().ok()
}
