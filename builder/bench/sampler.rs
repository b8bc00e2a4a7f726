//! Drives a comparison: warms up, chooses each benchmark's method, hands a timer one batch of runs
//! per look, and stops when the rule says so. The timer is real steps, or a simulation.

use fastrand::Rng;

use super::comparison::{Comparison, Measured, Pairing, Series};
use super::interval::{Decision, Interval, Verdict};
use super::method::{self, Method, Turns};
use super::sample::{Metric, Sample};
use super::schedule::{self, How, Run};
use super::stopping::{Limits, Rule};

/// Each batch is a new step, perhaps with cold caches. It repeats the warm-up
/// round when that takes less than this share of the budget.
const CHEAP_WARM_UP: f64 = 0.01;
/// The same for watching a second time, with warm caches, unless a round is quick anyway.
const CHEAP_WATCH: f64 = 0.1;
const QUICK_ROUND_SECONDS: f64 = 3.0;

/// Refusing a build needs more certainty than reporting it as slower: an interval with only this
/// share of the usual risk must show the slowdown too. Until then the rounds are doubled.
const SHARE_BEYOND_DOUBT: f64 = 0.01;
const MOST_DOUBLINGS: usize = 3;

pub struct Sampler<'a> {
    pub sides: &'a [String],
    pub pairing: Pairing,
    pub limits: Limits,
    /// Whether a side may have to fill a cache of its own at the start of each batch.
    pub starts_cold: bool,
}

/// A comparison under way.
struct Session<'a, T> {
    sides: usize,
    series: Vec<Series>,
    hows: Vec<How>,
    random: &'a mut Rng,
    time: T,
    spent: f64,
    rounds_run: usize,
    gave_up_turns: bool,
}

impl Sampler<'_> {
    /// `series` names the benchmarks, and gets their samples. `time` returns one
    /// sample per run. `None` means that the readings were no use as times.
    pub fn sample<E>(
        &self,
        mut series: Vec<Series>,
        random: &mut Rng,
        time: impl FnMut(&[Run]) -> Result<Vec<Sample>, E>,
    ) -> Result<Option<Comparison>, E> {
        for one in &mut series {
            one.samples = vec![Vec::new(); self.sides.len()];
        }
        let mut session = Session {
            sides: self.sides.len(),
            series,
            hows: Vec::new(),
            random,
            time,
            spent: 0.0,
            rounds_run: 0,
            gave_up_turns: false,
        };
        let may_improve = if self.limits.skips_warm_up {
            session.start_unwatched(self.limits.fewest_rounds())?;
            false
        } else {
            session.warm_up()?
        };
        let mut rule = Rule::new(self.limits, session.round_seconds());
        if may_improve && session.spent < QUICK_ROUND_SECONDS.max(CHEAP_WATCH * rule.seconds) {
            session.warm_up()?;
        }
        let warm = !self.limits.skips_warm_up
            && (self.starts_cold || session.round_seconds() < CHEAP_WARM_UP * rule.seconds);

        let mut previous = None;
        let (look, stop) = loop {
            let look = rule.next_look(previous, session.spent, session.round_seconds());
            session.sample_up_to(look.rounds, warm)?;
            rule.takes_turns = session.hows.iter().all(|how| matches!(how, How::Turns(_)));
            let Some(overall) = self.judged(&session.series, look.share) else {
                return Ok(None);
            };
            match rule.stop(look, session.spent, overall) {
                Some(stop) => break (look, stop),
                None => previous = Some(look),
            }
        };
        for doubling in 1..=MOST_DOUBLINGS {
            if self.is_refused_in_doubt(&session.series, look.share) {
                session.sample_up_to(look.rounds << doubling, warm)?;
            }
        }

        let Session {
            series,
            spent,
            gave_up_turns,
            ..
        } = session;
        let mut comparison =
            Comparison::new(self.sides, self.pairing, &series, look.share, spent, stop);
        if let Some(comparison) = comparison.as_mut().filter(|_| gave_up_turns) {
            comparison.warnings.push(
                "a benchmark failed while its sides took turns on one core, so all were timed one after another; `compare.turns: false` does that from the start".to_owned(),
            );
        }
        Ok(comparison)
    }

    /// The interval that decides when to stop: the headline, or the widest of the candidates'.
    fn judged(&self, series: &[Series], share: f64) -> Option<Interval> {
        let last = self.sides.len() - 1;
        let first = match self.pairing {
            Pairing::Stages => last,
            Pairing::Candidates => 1,
        };
        let overall = |new| Some(Measured::new(Metric::WallTime, series, (0, new), share)?.overall);
        let all: Vec<Interval> = (first..=last).map(overall).collect::<Option<_>>()?;
        all.into_iter()
            .max_by(|a, b| a.margin().total_cmp(&b.margin()))
    }

    fn is_refused_in_doubt(&self, series: &[Series], share: f64) -> bool {
        let usual = self.judged(series, share).zip(self.limits.floor);
        usual.is_some_and(|(overall, floor)| overall.decide(floor) == Decision::Missed)
            && self
                .judged(series, share * SHARE_BEYOND_DOUBT)
                .is_some_and(|strict| strict.verdict() != Verdict::Slower)
    }
}

impl<E, T: FnMut(&[Run]) -> Result<Vec<Sample>, E>> Session<'_, T> {
    fn round_seconds(&self) -> f64 {
        self.spent / self.rounds_run as f64
    }

    /// One batch. The samples of the `untimed` rounds are not returned.
    fn run(&mut self, untimed: usize, timed: usize) -> Result<Vec<(Run, Sample)>, E> {
        let mut plan = |rounds| schedule::rounds(rounds, &self.hows, self.sides, self.random);
        let runs = [plan(untimed), plan(timed)].concat();
        let samples = (self.time)(&runs)?;
        self.spent += samples.iter().map(|sample| sample.elapsed).sum::<f64>();
        self.rounds_run += untimed + timed;
        let skipped = untimed * self.series.len() * self.sides;
        Ok(runs.into_iter().zip(samples).skip(skipped).collect())
    }

    /// Runs one round that is not kept, and chooses the methods from it.
    /// True if another such round might choose better.
    fn warm_up(&mut self) -> Result<bool, E> {
        let how = |one: &Series| match one.turns {
            Turns::Never => How::Alone,
            _ => How::Watched,
        };
        self.hows = self.series.iter().map(how).collect();
        let samples: Vec<Sample> = self.run(0, 1)?.into_iter().map(|run| run.1).collect();
        let mut may_improve = false;
        for (index, watched) in samples.chunks(self.sides).enumerate() {
            let one = &mut self.series[index];
            one.method = one.turns.choose(watched);
            may_improve |= one.turns.deserves_another_look(watched);
            self.hows[index] = How::of(one.method, method::turn_milliseconds(watched[0].cpu));
        }
        Ok(may_improve)
    }

    /// Runs the first rounds that are kept. Only work of a kind that is known to suit turns takes them.
    fn start_unwatched(&mut self, rounds: usize) -> Result<(), E> {
        for one in &mut self.series {
            one.method = match one.turns {
                Turns::EvenIfParallel => Method::Turns,
                Turns::IfSerial | Turns::Never => Method::WallTime,
            };
            self.hows.push(How::of(one.method, method::LONGEST_TURN));
        }
        self.sample_up_to(rounds, false)
    }

    /// False if no benchmark took turns.
    fn give_up_turns(&mut self) -> bool {
        self.gave_up_turns = self.hows.iter().any(|how| *how != How::Alone);
        self.hows.fill(How::Alone);
        for one in &mut self.series {
            one.method = Method::WallTime;
        }
        self.gave_up_turns
    }

    fn sample_up_to(&mut self, rounds: usize, warm: bool) -> Result<(), E> {
        let done = self.series.first().map_or(0, |one| one.samples[0].len());
        if rounds <= done {
            return Ok(());
        }
        let (untimed, timed) = (usize::from(warm), rounds - done);
        let batch = match self.run(untimed, timed) {
            // The sides may want one port or one lock. A fault of the product's own will show again.
            // Samples of two methods must not mix, so only the first batch may change it.
            Err(_) if done == 0 && self.give_up_turns() => self.run(untimed, timed)?,
            other => other?,
        };
        for (run, sample) in batch {
            self.series[run.benchmark].samples[run.side].push(sample);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without a warm-up, on a timer that fails every batch in turns but the first `good` ones.
    fn failing_in_turns(mut good: usize) -> Result<Option<Comparison>, ()> {
        let sampler = Sampler {
            sides: &[String::new(), String::new()],
            pairing: Pairing::Stages,
            limits: Limits {
                skips_warm_up: true,
                ..Limits::default()
            },
            starts_cold: false,
        };
        let series = Series {
            primary: true,
            turns: Turns::EvenIfParallel,
            ..Series::default()
        };
        let mut noise = Rng::with_seed(1);
        sampler.sample(vec![series], &mut Rng::with_seed(2), |runs| {
            if runs[0].how != How::Alone {
                good = good.checked_sub(1).ok_or(())?;
            }
            let samples = runs.iter().map(|_| Sample {
                wall: 1.0 + noise.f64(),
                elapsed: 0.1,
                ..Sample::default()
            });
            Ok(samples.collect())
        })
    }

    #[test]
    fn the_clock_replaces_turns_only_while_no_sample_is_kept() {
        let warnings = failing_in_turns(0).unwrap().unwrap().warnings;
        assert!(warnings.iter().any(|it| it.contains("took turns")));
        assert!(failing_in_turns(1).is_err());
    }
}
