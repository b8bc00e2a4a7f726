//! The `compare` node. It runs each batch of the schedule as a step, with the
//! stopwatch and all sides in it, and its output is the `Comparison`.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::comparison::{Comparison, FORMAT, Series};
use super::sample::Sample;
use super::sampler;
use super::schedule::Run;
use super::stopping::Limits;
use crate::error::{Error, Result};
use crate::exec::{Context, Task};
use crate::step::Command;
use crate::store::{Sha256, Store, TreeBuilder, TreeId};

pub const STOPWATCH_SOURCE: &str = include_str!("stopwatch.c");
const BATCH: &str = include_str!("batch.sh");
const RESULT: &str = "comparison.json";

/// Its inputs are `stopwatch`, `sides/N` for each side, and whatever the benchmarks read.
#[derive(Serialize)]
pub struct Compare {
    /// The image and variables that the benchmarks share.
    pub command: Command,
    /// From old to new.
    pub sides: Vec<String>,
    pub benchmarks: Vec<Entry>,
    pub limits: Limits,
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub primary: bool,
    pub run: String,
    pub prepare: Option<String>,
    pub timeout: Option<Duration>,
}

impl Task for Compare {
    fn identity(&self) -> Value {
        json!({"compare": FORMAT, "batch": Sha256::of(BATCH), "plan": self})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        let series = self.benchmarks.iter().map(|entry| Series {
            name: entry.name.clone(),
            primary: entry.primary,
            samples: Vec::new(),
        });
        let random = &mut fastrand::Rng::new();
        let time = |runs: &[Run]| self.time(context, runs);
        let comparison = sampler::sample(&self.sides, series.collect(), self.limits, random, time)?
            .ok_or_else(|| Error::failed("the machine's clock read no time for a benchmark"))?;
        comparison
            .warnings
            .iter()
            .for_each(|warning| context.warn(warning));
        let mut tree = TreeBuilder::new(context.store);
        tree.file(RESULT, serde_json::to_vec(&comparison)?, false)?;
        tree.finish()
    }
}

impl Compare {
    fn time(&self, context: &Context, runs: &[Run]) -> Result<Vec<Sample>> {
        context
            .activity
            .status(format_args!("timing {} runs", runs.len()));
        let output = context.run(&self.batch(runs), context.inputs)?;
        let lines = context
            .store
            .read_text(output, "out/samples")?
            .unwrap_or_default();
        let samples: Option<Vec<Sample>> = lines.lines().map(Sample::parse).collect();
        samples
            .filter(|samples| samples.len() == runs.len())
            .ok_or_else(|| {
                Error::failed("the stopwatch's results are damaged")
                    .help("a benchmark must not write to `$OUT`")
            })
    }

    fn batch(&self, runs: &[Run]) -> Command {
        let line = |&Run {
                        benchmark,
                        side,
                        padding,
                    }: &Run| {
            let timeout = self
                .benchmarks
                .get(benchmark)
                .and_then(|entry| entry.timeout);
            // Past this, the C library's time could overflow.
            let milliseconds = timeout.map_or(0, |time| time.as_millis().clamp(1, u32::MAX.into()));
            format!("{benchmark} {side} {milliseconds} {padding}\n")
        };
        let schedule: String = runs.iter().map(line).collect();
        let mut command = self
            .command
            .clone()
            .file("main.sh", BATCH)
            .file("schedule", schedule)
            .output("OUT", "out");
        for (index, entry) in self.benchmarks.iter().enumerate() {
            let files = [
                ("name", Some(&entry.name)),
                ("run", Some(&entry.run)),
                ("prepare", entry.prepare.as_ref()),
            ];
            let present = files
                .into_iter()
                .filter_map(|(ending, text)| Some((format!("{index}.{ending}"), text?.clone())));
            command.files.extend(present);
        }
        let names = self
            .sides
            .iter()
            .enumerate()
            .map(|(index, name)| (format!("side-{index}.name"), name.clone()));
        command.files.extend(names);
        command
    }
}

impl Comparison {
    /// From the output of a `compare` node.
    pub fn read(store: &Store, output: TreeId) -> Result<Self> {
        Ok(serde_json::from_slice(
            &store.read(output, RESULT)?.unwrap_or_default(),
        )?)
    }
}
