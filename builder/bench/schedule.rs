//! The order of runs. A round runs each benchmark once on every side, back to
//! back, so that the machine's slow spells hit the sides alike.

use fastrand::Rng;

use super::method::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub benchmark: usize,
    pub side: usize,
    /// Bytes added to the environment. The sides of a round share it.
    pub padding: usize,
    pub how: How,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    Alone,
    /// Alone, while the stopwatch notes how many cores it uses. That disturbs its time.
    Watched,
    /// Beside the other sides, in turns of this many milliseconds.
    Turns(u32),
}

impl How {
    pub fn of(method: Method, turn_milliseconds: u32) -> Self {
        match method {
            Method::WallTime => Self::Alone,
            Method::Turns => Self::Turns(turn_milliseconds),
        }
    }
}

/// The order is random, so that nothing periodic can favour a side, and
/// balanced, so that each side goes first equally often. `hows` has an item for each benchmark.
pub fn rounds(count: usize, hows: &[How], sides: usize, random: &mut Rng) -> Vec<Run> {
    let benchmarks = hows.len();
    let mut orders: Vec<Vec<usize>> = vec![(0..sides).collect(); benchmarks];
    let mut runs = Vec::with_capacity(count * benchmarks * sides);
    for round in 0..count {
        for (benchmark, order) in orders.iter_mut().enumerate() {
            if round % sides == 0 {
                random.shuffle(order);
            } else {
                order.rotate_left(1);
            }
            let padding = random.usize(..4096);
            runs.extend(order.iter().map(|&side| Run {
                benchmark,
                side,
                padding,
                how: hows[benchmark],
            }));
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_run_back_to_back_and_take_turns_to_go_first() {
        let runs = rounds(12, &[How::Alone; 2], 3, &mut Rng::with_seed(1));
        let mut firsts = [[0; 3]; 2];
        for group in runs.chunks(3) {
            let mut sides: Vec<usize> = group.iter().map(|run| run.side).collect();
            sides.sort();
            assert_eq!(sides, [0, 1, 2]);
            assert!(group.iter().all(|run| run.benchmark == group[0].benchmark));
            firsts[group[0].benchmark][group[0].side] += 1;
        }
        assert_eq!(firsts, [[4; 3]; 2]);
    }
}
