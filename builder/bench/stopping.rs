//! When to look at the samples, and when to stop. There are at most six looks,
//! placed by the clock and never by the result. Each spends its own share of the
//! risk, so the interval holds at whichever look sampling stops.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::interval::{Decision, Interval, Verdict};
use crate::recipe::MOST_ROUNDS;

/// Without `require.speedup`, a build fails when its whole interval lies below this.
pub const SLOWEST_ALLOWED: f64 = 0.98;

/// The default budget is the time of this many rounds, within `DEFAULT_SECONDS`.
const DEFAULT_ROUNDS: f64 = 40.0;
const DEFAULT_SECONDS: (f64, f64) = (40.0, 120.0);
const DEFAULT_PRECISION: f64 = 0.01;
/// The fewest that leave enough to go by once the fastest and the slowest are trimmed.
const DEFAULT_FEWEST_ROUNDS: usize = 6;

/// Each look's place in the budget, and its share of the risk.
const LOOKS: [(f64, f64); 6] = [
    (0.03125, 0.04),
    (0.0625, 0.04),
    (0.125, 0.07),
    (0.25, 0.3),
    (0.5, 0.15),
    (1.0, 0.4),
];
/// A few rounds can agree by luck, so only the last look may rest on fewer.
const FEWEST_ROUNDS_TO_STOP_EARLY: usize = 10;
/// With the default limits, a clear answer ends sampling from here on.
const SETTLE_AFTER: f64 = 0.25;
/// By the clock, "unchanged" is a clear answer only when a change of twice this would have shown.
/// Turns reach the wanted precision soon enough to wait for it.
const SETTLED_MARGIN: f64 = 0.03;

/// How long to sample. With neither a budget nor a precision, a clear answer is enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Limits {
    pub budget: Option<Duration>,
    /// The wanted margin of the overall speed-up, as a share: 0.01 is ±1%.
    pub precision: Option<f64>,
    /// Sampling goes on while the interval contains this speed-up.
    pub threshold: Option<f64>,
    /// Sampling goes on while the speed-up seems to lie below this, until that is beyond doubt.
    pub floor: Option<f64>,
    /// The rounds that run whatever the budget.
    pub rounds: Option<usize>,
    pub skips_warm_up: bool,
}

impl Limits {
    pub fn fewest_rounds(&self) -> usize {
        self.rounds.unwrap_or(DEFAULT_FEWEST_ROUNDS)
    }
}

/// Why sampling ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stop {
    Precise,
    Clear,
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Look {
    place: usize,
    /// Rounds to have in all by this look.
    pub rounds: usize,
    /// Its share of the risk.
    pub share: f64,
}

/// Limits with the defaults filled in.
pub struct Rule {
    pub seconds: f64,
    precision: f64,
    threshold: Option<f64>,
    floor: Option<f64>,
    fewest_rounds: usize,
    may_settle: bool,
    pub takes_turns: bool,
}

impl Rule {
    /// `round_seconds` is what the first round took.
    pub fn new(limits: Limits, round_seconds: f64) -> Self {
        let default = (DEFAULT_ROUNDS * round_seconds).clamp(DEFAULT_SECONDS.0, DEFAULT_SECONDS.1);
        Self {
            seconds: limits.budget.map_or(default, |budget| budget.as_secs_f64()),
            precision: limits.precision.unwrap_or(DEFAULT_PRECISION),
            threshold: limits.threshold,
            floor: limits.floor,
            fewest_rounds: limits.fewest_rounds(),
            takes_turns: false,
            may_settle: limits.budget.is_none() && limits.precision.is_none(),
        }
    }

    /// Looks that would fall on nearly the same rounds are merged, and pool their shares.
    pub fn next_look(&self, previous: Option<Look>, spent: f64, round_seconds: f64) -> Look {
        let done = previous.map_or(0, |look| look.rounds);
        let affordable = |fraction: f64| {
            let more = ((fraction * self.seconds - spent) / round_seconds).max(0.0);
            (done as f64 + more).min(fraction * MOST_ROUNDS as f64) as usize
        };
        let soonest = (FEWEST_ROUNDS_TO_STOP_EARLY.max(self.fewest_rounds)).max(done + done / 4);
        let first = previous.map_or(0, |look| look.place + 1);
        let mut look = Look {
            place: first,
            rounds: done,
            share: 0.0,
        };
        for (place, &(fraction, share)) in LOOKS.iter().enumerate().skip(first) {
            let rounds = affordable(fraction);
            if place > first && rounds > soonest + soonest / 4 {
                break;
            }
            let fewest = if place + 1 == LOOKS.len() {
                self.fewest_rounds.max(done)
            } else {
                soonest
            };
            look = Look {
                place,
                rounds: rounds.max(fewest),
                share: look.share + share,
            };
        }
        look
    }

    pub fn stop(&self, look: Look, spent: f64, overall: Interval) -> Option<Stop> {
        let undecided = self
            .threshold
            .is_some_and(|threshold| overall.decide(threshold) == Decision::Inconclusive)
            || self
                .floor
                .is_some_and(|floor| overall.speedup < floor && floor <= overall.high);
        let due = LOOKS
            .get(look.place)
            .is_some_and(|&(fraction, _)| fraction >= SETTLE_AFTER)
            || spent >= SETTLE_AFTER * self.seconds;
        let clear = overall.verdict() != Verdict::Unchanged
            || (!self.takes_turns && overall.margin() <= SETTLED_MARGIN && !overall.is_vague());
        if !undecided && overall.margin() <= self.precision {
            Some(Stop::Precise)
        } else if look.place + 1 >= LOOKS.len() {
            Some(Stop::Budget)
        } else if !undecided && self.may_settle && due && clear {
            Some(Stop::Clear)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks(round_seconds: f64) -> Vec<Look> {
        let rule = Rule::new(
            Limits {
                budget: Some(Duration::from_secs(40)),
                ..Limits::default()
            },
            round_seconds,
        );
        let mut looks: Vec<Look> = Vec::new();
        while looks.last().is_none_or(|look| look.place + 1 < LOOKS.len()) {
            let spent = looks.last().map_or(0, |look| look.rounds) as f64 * round_seconds;
            looks.push(rule.next_look(looks.last().copied(), spent, round_seconds));
        }
        looks
    }

    #[test]
    fn the_looks_spend_the_whole_risk_and_keep_to_the_budget() {
        for round_seconds in [0.0, 1e-4, 0.01, 0.3, 1.0, 2.5, 3.9, 6.0, 500.0] {
            let looks = looks(round_seconds);
            let rounds = looks.last().unwrap().rounds;
            assert!((looks.iter().map(|look| look.share).sum::<f64>() - 1.0).abs() < 1e-9);
            assert!(looks.is_sorted_by_key(|look| look.rounds));
            assert!(
                rounds == DEFAULT_FEWEST_ROUNDS || rounds as f64 * round_seconds <= 40.0,
                "{looks:?}"
            );
        }
    }

    #[test]
    fn slow_benchmarks_get_one_look() {
        assert!(matches!(
            looks(60.0)[..],
            [Look {
                rounds: DEFAULT_FEWEST_ROUNDS,
                ..
            }]
        ));
    }

    #[test]
    fn an_open_requirement_or_chosen_limits_keep_it_sampling() {
        let look = Look {
            place: 3,
            rounds: 50,
            share: 0.3,
        };
        let wide = Interval {
            speedup: 1.2,
            low: 1.15,
            high: 1.25,
        };
        let tight = Interval {
            speedup: 1.2,
            low: 1.195,
            high: 1.205,
        };
        let default = Limits::default();
        let stop = |limits, interval| Rule::new(limits, 0.2).stop(look, 10.0, interval);
        assert_eq!(stop(default, wide), Some(Stop::Clear));
        assert_eq!(stop(default, tight), Some(Stop::Precise));
        assert_eq!(
            stop(
                Limits {
                    precision: Some(0.01),
                    ..default
                },
                wide
            ),
            None
        );
        assert_eq!(
            stop(
                Limits {
                    threshold: Some(1.2),
                    ..default
                },
                tight
            ),
            None
        );
    }
}
