//! The `cargo` key of a `train` or `benchmark` entry: compiling a workspace with the product.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Label, Name, Target, Variable, Workload};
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
        let repeats = |(at, mode)| self.modes.iter().take(at).any(|earlier| earlier == mode);
        if self.modes.is_empty() || self.modes.iter().enumerate().any(repeats) {
            return Err(target.error(
                &[list, index, "cargo", "modes"],
                "`modes` lists one or more modes, each once",
            ));
        }
        Ok(())
    }
}

/// Modes are timed apart, so a benchmark with several becomes one `NAME:MODE` for each.
pub(super) fn one_per_mode(target: &Target) -> Result<Vec<Workload>> {
    let mut entries: Vec<Workload> = Vec::new();
    for (index, entry) in target.spec.benchmark.iter().enumerate() {
        let error = |message| target.error(&["benchmark", &index.to_string(), "name"], message);
        let Some(work) = entry.cargo.as_ref().filter(|work| work.modes.len() > 1) else {
            entries.push(entry.clone());
            continue;
        };
        for &mode in &work.modes {
            let name: Label = format!("{}:{}", entry.name, mode.name())
                .try_into()
                .map_err(error)?;
            if target.spec.benchmark.iter().any(|other| other.name == name) {
                return Err(error(format!(
                    "one of its modes is timed as `{name}`, which is another entry's name"
                )));
            }
            let cargo = Some(WorkspaceWork {
                modes: vec![mode],
                ..work.clone()
            });
            entries.push(Workload {
                name,
                cargo,
                ..entry.clone()
            });
        }
    }
    Ok(entries)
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
