//! Seeded simulations of whole comparisons on noisy machines: how often equal
//! builds are told apart, and how often a real slowdown is missed.

use std::convert::Infallible;

use fastrand::Rng;

use super::comparison::{Comparison, Pairing, Series};
use super::interval::{Decision, Interval, Verdict};
use super::sample::Sample;
use super::sampler::Sampler;
use super::stopping::{Limits, SLOWEST_ALLOWED};

const TRIALS: u64 = 400;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub name: &'static str,
    /// The spread of the log time from run to run.
    jitter: f64,
    /// The chance that a run is interrupted, which costs it up to its own time again.
    spikes: f64,
    /// A neighbour that comes and goes every few seconds slows everything by this.
    neighbour: f64,
    /// How far the clock speed wanders in a second.
    drift: f64,
}

pub const QUIET: Machine = Machine {
    name: "quiet",
    jitter: 0.005,
    spikes: 0.01,
    neighbour: 1.0,
    drift: 0.001,
};
pub const LAPTOP: Machine = Machine {
    name: "laptop",
    jitter: 0.03,
    spikes: 0.05,
    neighbour: 1.1,
    drift: 0.01,
};
pub const SHARED: Machine = Machine {
    name: "shared",
    jitter: 0.05,
    spikes: 0.1,
    neighbour: 1.5,
    drift: 0.01,
};

/// Benchmarks, and the seconds that each takes.
const SUITES: [(usize, f64); 2] = [(1, 0.1), (5, 0.1)];

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn simulate(
    machine: Machine,
    suite: (usize, f64),
    slowdown: f64,
    limits: Limits,
    seed: u64,
) -> Comparison {
    simulate_sides(
        machine,
        suite,
        &[1.0, slowdown],
        Pairing::Stages,
        limits,
        seed,
    )
}

/// The speed of each further side against the first, on one benchmark.
pub fn candidates(machine: Machine, slowdowns: &[f64], limits: Limits, seed: u64) -> Vec<Interval> {
    let result = simulate_sides(
        machine,
        (1, 0.1),
        slowdowns,
        Pairing::Candidates,
        limits,
        seed,
    );
    result
        .parts
        .iter()
        .map(|part| part.wall_time.overall)
        .collect()
}

fn simulate_sides(
    machine: Machine,
    (benchmarks, seconds): (usize, f64),
    slowdowns: &[f64],
    pairing: Pairing,
    limits: Limits,
    seed: u64,
) -> Comparison {
    let mut noise = Rng::with_seed(seed);
    let mut order = noise.fork();
    let (mut busy, mut speed, mut previous) = (false, 0.0, usize::MAX);
    let series = (0..benchmarks).map(|at| Series {
        name: at.to_string(),
        primary: true,
        ..Series::default()
    });
    let sampler = Sampler {
        sides: &vec![String::new(); slowdowns.len()],
        pairing,
        limits,
        starts_cold: false,
    };
    let result = sampler.sample(series.collect(), &mut order, |runs| {
        let samples = runs.iter().map(|run| {
            busy ^= noise.f64() < seconds / 3.0;
            speed = speed * 0.99 + machine.drift * seconds.sqrt() * normal(&mut noise);
            let mut wall = seconds * (speed + machine.jitter * normal(&mut noise)).exp();
            wall *= if busy { machine.neighbour } else { 1.0 };
            wall *= if noise.f64() < machine.spikes {
                1.0 + noise.f64()
            } else {
                1.0
            };
            // Whichever side goes first finds the benchmark's data out of the caches.
            wall *= if previous == run.benchmark { 1.0 } else { 1.02 };
            wall *= slowdowns[run.side];
            previous = run.benchmark;
            Sample {
                wall,
                elapsed: wall,
                ..Sample::default()
            }
        });
        Ok::<_, Infallible>(samples.collect())
    });
    result.unwrap().unwrap()
}

/// The share of trials in which `event` happens. `--nocapture` shows each count.
fn rate(
    what: &str,
    machine: Machine,
    suite: (usize, f64),
    slowdown: f64,
    limits: Limits,
    event: fn(&Comparison) -> bool,
) -> f64 {
    let count = (0..TRIALS)
        .filter(|&seed| event(&simulate(machine, suite, slowdown, limits, seed)))
        .count();
    println!(
        "{what}: {count} of {TRIALS}; {} machine, {} x {} s",
        machine.name, suite.0, suite.1
    );
    count as f64 / TRIALS as f64
}

fn reports_any_change(result: &Comparison) -> bool {
    let benchmarks = result
        .whole
        .wall_time
        .benchmarks
        .iter()
        .map(|benchmark| benchmark.interval);
    benchmarks
        .chain([result.overall()])
        .any(|interval| interval.verdict() != Verdict::Unchanged)
}

#[test]
fn equal_builds_rarely_report_a_change_overall_or_in_any_benchmark() {
    for machine in [QUIET, LAPTOP, SHARED] {
        // The last suite is so slow that it gets only the fewest rounds.
        for suite in SUITES.into_iter().chain([(3, 5.0)]) {
            assert!(
                rate(
                    "false alarms",
                    machine,
                    suite,
                    1.0,
                    Limits::default(),
                    reports_any_change
                ) <= 0.05
            );
        }
    }
}

#[test]
fn three_rounds_without_a_warm_up_keep_the_risk_and_cost_no_more() {
    let limits = Limits {
        rounds: Some(3),
        skips_warm_up: true,
        ..Limits::default()
    };
    for machine in [QUIET, LAPTOP, SHARED] {
        let what = "false alarms in three rounds";
        assert!(rate(what, machine, (3, 60.0), 1.0, limits, reports_any_change) <= 0.05);
    }
    let result = simulate(QUIET, (1, 60.0), 1.0, limits, 1);
    assert_eq!(result.rounds, 3);
    assert!(result.seconds < 7.0 * 60.0, "{}", result.seconds);
}

#[test]
fn a_ten_percent_slowdown_is_found() {
    for machine in [QUIET, LAPTOP, SHARED] {
        for suite in SUITES {
            let found = |result: &Comparison| result.overall().verdict() == Verdict::Slower;
            assert!(
                rate(
                    "slowdowns found",
                    machine,
                    suite,
                    1.1,
                    Limits::default(),
                    found
                ) >= 0.99
            );
        }
    }
}

/// The hardest case for repeated looks: sampling goes on until the interval leaves the truth.
#[test]
fn a_requirement_equal_to_the_true_gain_is_rarely_decided() {
    let limits = Limits {
        threshold: Some(1.25),
        ..Limits::default()
    };
    let decided = |result: &Comparison| result.overall().decide(1.25) != Decision::Inconclusive;
    assert!(rate("wrongly decided", SHARED, (1, 0.1), 0.8, limits, decided) <= 0.05);
}

const GATED: Limits = Limits {
    budget: None,
    precision: None,
    threshold: None,
    floor: Some(SLOWEST_ALLOWED),
    rounds: None,
    skips_warm_up: false,
};

fn is_refused(result: &Comparison) -> bool {
    result.overall().decide(SLOWEST_ALLOWED) == Decision::Missed
}

/// The hardest case: few rounds of a slow benchmark, whose interval is far wider than the 2% allowed.
#[test]
fn equal_builds_fail_the_default_gate_at_most_once_in_a_thousand() {
    let wild = Machine {
        name: "wild",
        jitter: 0.25,
        ..SHARED
    };
    for (machine, suite) in [
        (LAPTOP, (1, 10.0)),
        (SHARED, (1, 10.0)),
        (wild, (1, 10.0)),
        (wild, (1, 1.0)),
    ] {
        let refused = (0..4000)
            .filter(|&seed| is_refused(&simulate(machine, suite, 1.0, GATED, seed)))
            .count();
        println!(
            "refused: {refused} of 4000; {} machine, {suite:?}",
            machine.name
        );
        assert!(refused <= 4);
    }
}

#[test]
fn a_ten_percent_slowdown_fails_the_default_gate() {
    for machine in [QUIET, LAPTOP, SHARED] {
        assert!(rate("refused", machine, (1, 0.1), 1.1, GATED, is_refused) >= 0.99);
    }
}

#[test]
fn a_quiet_machine_finishes_early() {
    assert!(simulate(QUIET, (1, 0.1), 0.9, Limits::default(), 1).seconds < 10.0);
}
