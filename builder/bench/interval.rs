//! A confidence interval for a speed-up, from paired runs. It is the 20% trimmed
//! mean of log ratios with Tukey and McLaughlin's t interval, because a busy
//! machine's noise has heavy tails that would swamp a plain mean.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::recipe::FEWEST_ROUNDS;

/// An interval that reaches further from 1 than this says too little to be called "unchanged".
const VAGUE_BEYOND: f64 = 0.05;

/// Old ÷ new, so that above 1 is better for every metric.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub speedup: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Unchanged,
}

/// Where an interval lies against a required speed-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Reached,
    Missed,
    Inconclusive,
}

impl Interval {
    pub fn verdict(&self) -> Verdict {
        if self.low > 1.0 {
            Verdict::Faster
        } else if self.high < 1.0 {
            Verdict::Slower
        } else {
            Verdict::Unchanged
        }
    }

    /// Whether it holds 1, but also changes that users would notice.
    pub fn is_vague(&self) -> bool {
        self.verdict() == Verdict::Unchanged && self.reach() > VAGUE_BEYOND
    }

    /// The largest change that it allows, as a share.
    pub fn reach(&self) -> f64 {
        (self.high - 1.0).max(1.0 - self.low)
    }

    pub fn decide(&self, required: f64) -> Decision {
        if self.low >= required {
            Decision::Reached
        } else if self.high < required {
            Decision::Missed
        } else {
            Decision::Inconclusive
        }
    }

    /// Half the width, as a share of the estimate.
    pub fn margin(&self) -> f64 {
        self.high / self.speedup - 1.0
    }
}

/// One benchmark's log ratios, one per round.
pub struct Ratios {
    centre: f64,
    /// In round order, with the trimmed ones moved in to the nearest kept.
    winsorized: Vec<f64>,
    /// A bias that more rounds cannot average away.
    resolution: f64,
}

impl Ratios {
    pub fn new(old: &[f64], new: &[f64], resolution: f64) -> Option<Self> {
        let ratios: Vec<f64> = old
            .iter()
            .zip(new)
            .map(|(old, new)| (old / new).ln())
            .collect();
        if ratios.len() < FEWEST_ROUNDS || !ratios.iter().all(|ratio| ratio.is_finite()) {
            return None;
        }
        let kept = middle(&ratios);
        let (least, most) = (*kept.first()?, *kept.last()?);
        Some(Self {
            centre: mean(&kept),
            winsorized: ratios
                .iter()
                .map(|ratio| ratio.clamp(least, most))
                .collect(),
            resolution,
        })
    }
}

/// The interval for the geometric mean of `benchmarks`, wrong with probability `risk`.
///
/// The spread is that of each round's mean, so noise that several benchmarks of
/// a round share is not mistaken for independent evidence.
pub fn estimate(benchmarks: &[&Ratios], risk: f64) -> Option<Interval> {
    let across = |value: &dyn Fn(&Ratios) -> f64| {
        benchmarks.iter().map(|ratios| value(ratios)).sum::<f64>() / benchmarks.len() as f64
    };
    let count = benchmarks
        .iter()
        .map(|ratios| ratios.winsorized.len())
        .min()?;
    let rounds: Vec<f64> = (0..count)
        .map(|round| across(&|ratios| ratios.winsorized[round]))
        .collect();
    let average = mean(&rounds);
    let squares: f64 = rounds.iter().map(|round| (round - average).powi(2)).sum();
    let kept = (count - 2 * trimmed(count)) as f64;
    let error = (squares / (kept * (kept - 1.0))).sqrt();
    let quantile = StudentsT::new(0.0, 1.0, kept - 1.0)
        .ok()?
        .inverse_cdf(1.0 - risk / 2.0);
    let margin = (quantile * error).hypot(across(&|ratios| ratios.resolution));
    let centre = across(&|ratios| ratios.centre);
    Some(Interval {
        speedup: centre.exp(),
        low: (centre - margin).exp(),
        high: (centre + margin).exp(),
    })
}

/// The trimmed mean: what a run usually takes.
pub fn typical(values: &[f64]) -> f64 {
    mean(&middle(values))
}

fn trimmed(count: usize) -> usize {
    count / 5
}

fn middle(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let cut = trimmed(sorted.len());
    sorted.truncate(sorted.len() - cut);
    sorted.split_off(cut)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ratios(logs: &[f64], resolution: f64) -> Ratios {
        let old: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
        Ratios::new(&old, &vec![1.0; old.len()], resolution).unwrap()
    }

    const LOGS: [f64; 10] = [0.11, 0.08, 0.95, 0.12, 0.10, -0.40, 0.09, 0.13, 0.07, 0.10];

    #[test]
    fn matches_a_worked_example() {
        // Kept: .08 .09 .10 .10 .11 .12. The winsorized squares sum to .0026, and t(5) is 2.5706.
        let interval = estimate(&[&ratios(&LOGS, 0.0)], 0.05).unwrap();
        let margin = 2.5706 * (0.0026_f64 / 30.0).sqrt();
        assert!((interval.speedup.ln() - 0.1).abs() < 1e-9);
        assert!((interval.low.ln() - (0.1 - margin)).abs() < 1e-5);
        assert!((interval.high.ln() - (0.1 + margin)).abs() < 1e-5);
    }

    #[test]
    fn shared_noise_is_not_counted_twice() {
        let one = ratios(&LOGS, 0.0);
        assert_eq!(estimate(&[&one, &one], 0.05), estimate(&[&one], 0.05));
    }

    #[test]
    fn identical_readings_are_no_sharper_than_the_resolution() {
        let interval = estimate(&[&ratios(&[0.001; 50], 0.003)], 0.05).unwrap();
        assert_eq!(interval.verdict(), Verdict::Unchanged);
    }

    #[test]
    fn too_few_or_missing_readings_give_no_interval() {
        assert!(Ratios::new(&[1.0; 2], &[1.0; 2], 0.0).is_none());
        assert!(Ratios::new(&[1.0; 6], &[0.0; 6], 0.0).is_none());
        assert!(estimate(&[], 0.05).is_none());
    }

    #[test]
    fn a_requirement_is_decided_by_the_ends() {
        let interval = Interval {
            speedup: 1.1,
            low: 1.05,
            high: 1.15,
        };
        assert_eq!(interval.decide(1.05), Decision::Reached);
        assert_eq!(interval.decide(1.06), Decision::Inconclusive);
        assert_eq!(interval.decide(1.15), Decision::Inconclusive);
        assert_eq!(interval.decide(1.16), Decision::Missed);
    }
}
