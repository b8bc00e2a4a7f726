//! The entries of `train`, `benchmark` and `test`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Label, Name, Regex, Time};

/// The name of the training entry that `init` writes when it is given no workload.
pub const PLACEHOLDER: &str = "placeholder";

/// Something to run on the installed product, starting in an empty writable folder.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Workload {
    pub name: Label,
    /// Bash, stopping at the first failure.
    pub run: Option<String>,
    /// In place of `run`: a workspace for the product, a Rust toolchain, to compile.
    pub cargo: Option<super::WorkspaceWork>,
    /// In place of `run`: a CMake project for the product, a clang or an lld, to compile and link.
    pub cmake: Option<super::ProjectWork>,
    /// In `train`, in place of `run`: the input that holds profiles gathered elsewhere, for PGO or for BOLT.
    pub profiles: Option<Name>,
    /// In `train`: left out of BOLT's training, which costs more for each process.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pgo_only: bool,
    /// In `train`: its share of the profile, relative to the other weighted entries and whatever its running time.
    pub weight: Option<Weight>,
    /// In `train`: `false` accepts processes that end without writing their counts.
    pub all_processes: Option<bool>,
    /// The inputs that it sees, all by default. Naming them spares a new run when others change.
    pub inputs: Option<Vec<Name>>,
    /// In `benchmark`: bash that runs before every run, in its folder, and is not timed.
    pub prepare: Option<String>,
    /// In `benchmark`: reported, but left out of the overall speed-up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secondary: bool,
    /// In `benchmark`: `false` allows its results to differ between the plain and the optimised build.
    pub same_output: Option<bool>,
    pub retry: Option<Retry>,
    /// A name. Only as many of its holders run at once on a machine as the settings allow; 1 by default.
    pub slot: Option<Name>,
    /// The time after which it is stopped and counts as failed.
    pub timeout: Option<Time>,
}

/// A number from 0.001 to 1000000.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Weight(f64);

impl TryFrom<f64> for Weight {
    type Error = String;

    fn try_from(weight: f64) -> Result<Self, String> {
        match (0.001..=1e6).contains(&weight) {
            true => Ok(Self(weight)),
            false => Err(format!(
                "a weight is a number from 0.001 to 1000000, and not {weight}"
            )),
        }
    }
}

impl From<Weight> for f64 {
    fn from(weight: Weight) -> Self {
        weight.0
    }
}

/// Runs a failed entry again.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Only when a line of the log, or the exit status, matches.
    pub on: Regex,
    /// At most this many times more.
    #[serde(default = "once")]
    pub times: u8,
}

fn once() -> u8 {
    1
}

/// What an entry does.
pub enum Work<'a> {
    Run(&'a str),
    Cargo(&'a super::WorkspaceWork),
    Cmake(&'a super::ProjectWork),
    Profiles(&'a Name),
}

impl Workload {
    /// Its keys that only one list takes, each with that list.
    pub(super) fn bound_keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let keys = [
            (self.profiles.is_some(), "profiles", "train"),
            (self.pgo_only, "pgo-only", "train"),
            (self.weight.is_some(), "weight", "train"),
            (self.all_processes.is_some(), "all-processes", "train"),
            (self.prepare.is_some(), "prepare", "benchmark"),
            (self.secondary, "secondary", "benchmark"),
            (self.same_output.is_some(), "same-output", "benchmark"),
        ];
        keys.into_iter()
            .filter_map(|(given, key, list)| given.then_some((key, list)))
    }

    /// Whether it has the product compile a project, in one mode or more.
    pub fn has_modes(&self) -> bool {
        self.cargo.is_some() || self.cmake.is_some()
    }

    pub fn work(&self) -> Result<Work<'_>, String> {
        super::exactly_one([
            ("run", self.run.as_deref().map(Work::Run)),
            ("cargo", self.cargo.as_ref().map(Work::Cargo)),
            ("cmake", self.cmake.as_ref().map(Work::Cmake)),
            ("profiles", self.profiles.as_ref().map(Work::Profiles)),
        ])
    }
}
