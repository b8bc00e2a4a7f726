//! The `cargo` key of a `train` or `benchmark` entry: compiling a workspace with the product.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Label, Name, Target, Variable, modes};
use crate::error::Result;

/// A Cargo workspace for the product, a Rust toolchain, to compile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceWork {
    /// The input that holds the workspace and its `Cargo.lock`.
    pub input: Name,
    #[serde(default = "usual_modes")]
    pub modes: Vec<Mode>,
    /// By default, those that Cargo picks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Label>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Label>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Variable, String>,
}

impl WorkspaceWork {
    pub(super) fn check(&self, target: &Target, list: &str, index: &str) -> Result<()> {
        target.check_input(&[list, index, "cargo", "input"], &self.input)?;
        modes::check(target, &[list, index, "cargo", "modes"], &self.modes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// `cargo check`, from nothing.
    Check,
    /// `cargo build`, from nothing.
    Debug,
    /// `cargo build --release`, from nothing.
    Release,
    /// `cargo build` again, after a small edit.
    Incremental,
    /// `cargo clippy`, from nothing.
    Clippy,
    /// `cargo doc`, from nothing.
    Doc,
    /// `cargo build` again, with nothing to do.
    Fresh,
    /// rust-analyzer loads the workspace and infers every type in it.
    Analyze,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Debug => "debug",
            Self::Release => "release",
            Self::Incremental => "incremental",
            Self::Clippy => "clippy",
            Self::Doc => "doc",
            Self::Fresh => "fresh",
            Self::Analyze => "analyze",
        }
    }
}

fn usual_modes() -> Vec<Mode> {
    vec![Mode::Check, Mode::Debug]
}
