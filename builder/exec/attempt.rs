//! The last attempt at each step, passed or not, with its log: what `logs` and `shell` open.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Node;
use crate::error::{Context, Error, Result};
use crate::recipe::Triple;
use crate::step::{Step, StepKey};
use crate::store::Store;

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub key: StepKey,
    pub name: String,
    pub target: Triple,
    pub step: Step,
    pub lane: String,
    /// `Command::runs_product`, which the step's JSON leaves out.
    #[serde(default)]
    pub runs_product: bool,
    started: SystemTime,
}

impl Attempt {
    /// Records the attempt, and gives its empty log.
    pub(super) fn begin(store: &Store, node: &Node, step: &Step) -> Result<(Self, File)> {
        let key = step.key()?;
        let lane = node.lane_name().unwrap_or_else(|| key.0.short());
        let attempt = Self {
            key,
            name: node.name.clone(),
            target: node.target,
            step: step.clone(),
            lane,
            runs_product: step.command.runs_product,
            started: SystemTime::now(),
        };
        store.set_record("attempts", key.0, &attempt)?;
        let path = attempt.log(store);
        let log = fs::create_dir_all(store.root().join("logs"))
            .and_then(|()| File::create(&path))
            .at(&path)?;
        Ok((attempt, log))
    }

    /// The newest attempt whose name is `wanted` or whose key starts so, or the newest of all.
    pub fn find(store: &Store, wanted: Option<&str>, target: Option<Triple>) -> Result<Self> {
        let attempts = store
            .record_keys("attempts")
            .into_iter()
            .filter_map(|key| store.record::<Self>("attempts", key));
        attempts
            .filter(|attempt| target.is_none_or(|target| attempt.target == target))
            .filter(|attempt| wanted.is_none_or(|text| attempt.name == text || (text.len() >= 6 && attempt.key.to_string().starts_with(text))))
            .max_by_key(|attempt| attempt.started)
            .ok_or_else(|| {
                Error::usage(format!("no step{} has run in this store", wanted.map(|text| format!(" `{text}`")).unwrap_or_default()))
                    .help("`builder plan RECIPE` lists the names and keys of steps; those inside builder, such as `pack`, have no log")
            })
    }

    /// Whether this store has tried the step before.
    pub(super) fn exists(store: &Store, key: StepKey) -> bool {
        store.record::<Self>("attempts", key.0).is_some()
    }

    pub fn log(&self, store: &Store) -> PathBuf {
        store.root().join(format!("logs/{}.log", self.key))
    }

    /// Kept until the step passes, so that an interrupted one can go on where it stopped.
    pub(super) fn scratch(&self, store: &Store) -> PathBuf {
        store.root().join(format!("scratch/{}", self.key))
    }
}

/// The commands that open the attempt at a step.
pub(super) fn advice(key: StepKey) -> String {
    let key = key.0.short();
    format!("the whole log: builder logs {key}\na shell in the step: builder shell {key}")
}
