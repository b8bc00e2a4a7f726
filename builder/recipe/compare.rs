//! The `compare` key, and the rules that benchmarks and `require.speedup` must keep.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::DeserializeFromStr;

use super::{Name, Spec, Target, Time, Workload};
use crate::error::Result;

/// With two, an interval would reach dozens of times further than the rounds differ.
pub const FEWEST_ROUNDS: usize = 3;
/// More would gain nothing over the resolution, and this bounds memory.
pub const MOST_ROUNDS: usize = 20_000;

/// What the product is measured against, and for how long.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sampling {
    /// The input that holds what is in use today. The headline and the speed gates are then against it.
    pub against: Option<Name>,
    /// Whether the plain build is made and timed too. By default, only without `against`.
    pub plain: Option<bool>,
    /// `false` times all benchmarks by the clock, and never in turns on one core.
    pub turns: Option<bool>,
    /// The time to spend on one target.
    pub budget: Option<Time>,
    /// Sampling ends when the overall speed-up is known to within this.
    pub precision: Option<Percent>,
    /// The rounds that run whatever the budget: 6 by default, and at least 3.
    pub rounds: Option<usize>,
    /// `false` spares the round that fills caches and chooses each benchmark's method.
    pub warm_up: Option<bool>,
}

impl Sampling {
    pub fn has_plain(&self) -> bool {
        self.plain.unwrap_or(self.against.is_none())
    }
}

/// A margin such as `0.5%`. The sign is needed, since a bare `0.01` could mean either.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, DeserializeFromStr, JsonSchema)]
#[serde(into = "String")]
#[schemars(with = "String")]
pub struct Percent(f64);

impl Percent {
    pub fn share(self) -> f64 {
        self.0 / 100.0
    }
}

impl std::str::FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .strip_suffix('%')
            .and_then(|number| number.trim().parse().ok());
        number
            .filter(|&number: &f64| number > 0.0 && number <= 100.0)
            .map(Self)
            .ok_or_else(|| {
                format!(
                    "`{text}` is not a percentage such as `1%` or `0.5%`, above 0 and up to 100"
                )
            })
    }
}

impl From<Percent> for String {
    fn from(percent: Percent) -> Self {
        format!("{}%", percent.0)
    }
}

impl Target {
    pub(super) fn check_benchmarks(&self) -> Result<()> {
        let Spec {
            benchmark, require, ..
        } = &self.spec;
        if !benchmark.is_empty() && benchmark.iter().all(|entry| entry.secondary) {
            return Err(self.error(
                &["benchmark"],
                "every benchmark is secondary, so none gives the overall speed-up",
            ));
        }
        self.check_sides()?;
        let rounds = self.spec.compare.rounds;
        if rounds.is_some_and(|it| !(FEWEST_ROUNDS..=MOST_ROUNDS).contains(&it)) {
            return Err(self.error(
                &["compare", "rounds"],
                format_args!("a comparison takes from {FEWEST_ROUNDS} to {MOST_ROUNDS} rounds"),
            ));
        }
        let wrong = |message: &str| self.error(&["require", "speedup"], message);
        match require.speedup {
            Some(speedup) if !(speedup.is_finite() && speedup > 0.0) => Err(wrong(
                "a speed-up is a ratio above 0, such as 1.05 for 5% faster",
            )),
            Some(_) if benchmark.is_empty() => Err(wrong(&format!(
                "`require.speedup` needs a `benchmark` entry, and {} has none",
                self.triple
            ))
            .help("add one, or set `require: {speedup: null}` for this target")),
            _ => Ok(()),
        }
    }

    fn check_sides(&self) -> Result<()> {
        let compare = &self.spec.compare;
        match &compare.against {
            Some(input) => self.check_input(&["compare", "against"], input),
            None if compare.has_plain() => Ok(()),
            None => Err(self
                .error(
                    &["compare", "plain"],
                    "without the plain build there is nothing to measure against",
                )
                .help("name the input that holds what you run today, as `compare.against`")),
        }
    }

    /// One for each benchmark that does what a training entry does.
    pub fn training_warnings(&self) -> Vec<String> {
        let warning = |benchmark: &Workload| {
            let training = self
                .spec
                .train
                .iter()
                .find(|training| repeats(benchmark, training))?;
            Some(format!(
                "benchmark `{}` is also the training entry `{}`, so its gain overstates that on other work",
                benchmark.name, training.name
            ))
        };
        self.spec.benchmark.iter().filter_map(warning).collect()
    }
}

fn repeats(benchmark: &Workload, training: &Workload) -> bool {
    match (&benchmark.run, &training.run) {
        (Some(timed), Some(trained)) => commands(timed).is_subset(&commands(trained)),
        _ => {
            let Workload {
                name,
                prepare,
                secondary,
                same_output,
                timeout,
                retry,
                slot,
                ..
            } = training.clone();
            *training
                == Workload {
                    name,
                    prepare,
                    secondary,
                    same_output,
                    timeout,
                    retry,
                    slot,
                    ..benchmark.clone()
                }
        }
    }
}

/// A script's lines, less what differs between two spellings of one command.
fn commands(script: &str) -> HashSet<String> {
    let bare = |line: &str| {
        let mut line = line.replace(['"', '\'', '{', '}'], "");
        for noise in [
            "$RUN",
            "$PREFIX/bin/",
            "$EXE",
            "2>&1",
            "> /dev/null",
            ">/dev/null",
        ] {
            line = line.replace(noise, "");
        }
        line.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    script
        .lines()
        .map(bare)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect()
}
