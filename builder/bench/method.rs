//! Chooses how a benchmark is timed. Turns on one core are many times sharper on a busy machine, but
//! read CPU time, which is the user's waiting time only for work that keeps exactly one core busy.

use serde::{Deserialize, Serialize};

use super::sample::Sample;

/// The shares of a run that may be spent waiting, and on several cores.
const MOST_IDLE: f64 = 0.03;
const MOST_PARALLEL: f64 = 0.05;
/// A shorter run is over in a turn or two, and was hardly seen by the watch.
const SHORTEST_SECONDS: f64 = 0.02;
/// On one core, a wider job would take too long for the budget to hold more than a few rounds.
const MOST_CORES: f64 = 4.0;
/// In milliseconds.
pub const LONGEST_TURN: u32 = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// One side after another, by the clock.
    #[default]
    WallTime,
    /// All sides at once in short turns on one core, by CPU time.
    Turns,
}

/// When a benchmark's sides may take turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Turns {
    #[default]
    Never,
    IfSerial,
    /// Its parallel work is separate processes, each as fast as it would be alone.
    EvenIfParallel,
}

impl Turns {
    /// From a watched run of each side.
    pub fn choose(self, watched: &[Sample]) -> Method {
        let suits = |sample: &Sample| {
            let narrow = match self {
                Self::Never => false,
                Self::IfSerial => sample.parallel <= MOST_PARALLEL,
                Self::EvenIfParallel => sample.cpu <= MOST_CORES * sample.wall,
            };
            narrow && sample.idle <= MOST_IDLE && could_suit(sample)
        };
        match watched.iter().all(suits) {
            true => Method::Turns,
            false => Method::WallTime,
        }
    }

    /// Whether the runs may have missed turns only because they were the first, and read from disk.
    pub fn deserves_another_look(self, watched: &[Sample]) -> bool {
        self != Self::Never
            && self.choose(watched) == Method::WallTime
            && watched
                .iter()
                .all(|sample| could_suit(sample) && sample.parallel < 0.5)
    }
}

fn could_suit(sample: &Sample) -> bool {
    sample.cpu >= SHORTEST_SECONDS && !sample.needs_solitude
}

/// Short enough for dozens in a run, and long enough that refilling the caches costs little.
pub fn turn_milliseconds(run_seconds: f64) -> u32 {
    ((run_seconds * 1e3 / 40.0) as u32).clamp(5, LONGEST_TURN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_side_that_waits_or_spreads_out_keeps_the_clock() {
        let serial = Sample {
            wall: 3.0,
            cpu: 1.0,
            ..Sample::default()
        };
        let with = |change: fn(&mut Sample)| {
            let mut other = serial;
            change(&mut other);
            [Turns::Never, Turns::IfSerial, Turns::EvenIfParallel]
                .map(|turns| turns.choose(&[serial, other]) == Method::Turns)
        };
        assert_eq!(with(|_| ()), [false, true, true]);
        assert_eq!(with(|one| one.parallel = 0.2), [false, false, true]);
        assert_eq!(
            with(|one| (one.parallel, one.cpu) = (1.0, 90.0)),
            [false; 3]
        );
        assert_eq!(with(|one| one.idle = 0.1), [false; 3]);
        assert_eq!(with(|one| one.cpu = 0.002), [false; 3]);
        assert_eq!(with(|one| one.needs_solitude = true), [false; 3]);
    }
}
