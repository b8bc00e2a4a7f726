//! Paired measurement: times installed trees against each other on a recipe's
//! benchmarks, and says how sure the result is. `docs/measuring.md` has the method.

mod comparison;
mod interval;
mod sample;
mod sampler;
mod schedule;
#[cfg(test)]
mod simulation;
mod stopping;
mod task;

pub use comparison::{Comparison, Contrast, Measured};
pub use interval::{Decision, Interval, Verdict};
pub use sample::Metric;
pub use stopping::{Limits, Stop};
pub use task::{Compare, Entry, STOPWATCH_SOURCE};
