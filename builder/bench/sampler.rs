//! Drives a comparison: warms up, hands a timer one batch of runs per look, and
//! stops when the rule says so. The timer is real steps, or a simulation.

use fastrand::Rng;

use super::comparison::{Comparison, Measured, Series};
use super::sample::{Metric, Sample};
use super::schedule::{self, Run};
use super::stopping::{Limits, Rule};

/// Each batch is a new step, perhaps with cold caches. It repeats the warm-up
/// round when that takes less than this share of the budget.
const CHEAP_WARM_UP: f64 = 0.01;

/// `series` names the benchmarks, and gets their samples. `time` returns one
/// sample per run. `None` means that the readings were no use as times.
pub fn sample<E>(
    sides: &[String],
    mut series: Vec<Series>,
    limits: Limits,
    random: &mut Rng,
    mut time: impl FnMut(&[Run]) -> Result<Vec<Sample>, E>,
) -> Result<Option<Comparison>, E> {
    let benchmarks = series.len();
    let per_round = benchmarks * sides.len();
    let mut plan = |rounds| schedule::rounds(rounds, benchmarks, sides.len(), random);
    let seconds = |samples: &[Sample]| samples.iter().map(|sample| sample.elapsed).sum::<f64>();
    for one in &mut series {
        one.samples = vec![Vec::new(); sides.len()];
    }

    let mut spent = seconds(&time(&plan(1))?);
    let rule = Rule::new(limits, spent);
    let (mut rounds_run, mut previous) = (1, None);
    loop {
        let round_seconds = spent / rounds_run as f64;
        let look = rule.next_look(previous, spent, round_seconds);
        let more = look.rounds - previous.map_or(0, |look| look.rounds);
        if more > 0 {
            let warm_up = usize::from(round_seconds < CHEAP_WARM_UP * rule.seconds);
            let runs = [plan(warm_up), plan(more)].concat();
            let samples = time(&runs)?;
            spent += seconds(&samples);
            rounds_run += warm_up + more;
            for (run, sample) in runs.iter().zip(samples).skip(warm_up * per_round) {
                series[run.benchmark].samples[run.side].push(sample);
            }
        }
        let Some(wall_time) =
            Measured::new(Metric::WallTime, &series, (0, sides.len() - 1), look.share)
        else {
            return Ok(None);
        };
        if let Some(stop) = rule.stop(look, spent, wall_time.overall) {
            return Ok(Comparison::new(sides, &series, look.share, spent, stop));
        }
        previous = Some(look);
    }
}
