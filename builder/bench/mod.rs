//! Runs a recipe's benchmarks on installed trees: checks that their results agree, times them against
//! each other, and says how sure the times are. `docs/measuring.md` has the method.

mod comparison;
pub mod installed;
mod interval;
mod method;
mod output;
mod sample;
mod sampler;
mod schedule;
#[cfg(test)]
pub mod simulation;
mod stopping;
mod task;

pub use comparison::{Comparison, Contrast, Measured, Pairing};
pub use interval::{Decision, Interval, Verdict};
pub use method::{Method, Turns};
pub use output::{OutputCheck, SameOutput};
pub use sample::Metric;
pub use stopping::{Limits, SLOWEST_ALLOWED, Stop};
pub use task::{Compare, Entry, side_input};

pub const STOPWATCH_SOURCE: &str = concat!(
    include_str!("stopwatch/run.c"),
    include_str!("stopwatch/watch.c"),
    include_str!("stopwatch/turns.c"),
    include_str!("stopwatch/dates.c"),
    include_str!("stopwatch/main.c"),
);
