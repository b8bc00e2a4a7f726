//! Numbers as people read them: times, sizes, counts and speed-ups.

use crate::bench::{Interval, Metric};

pub fn time(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.9995 => format!("{} ms", three_digits(seconds * 1e3)),
        ..99.95 => format!("{} s", three_digits(seconds)),
        ..3599.5 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

pub fn size(bytes: f64) -> String {
    scaled(bytes, 1024.0, [" B", " KiB", " MiB", " GiB"])
}

pub fn reading(metric: Metric, value: f64) -> String {
    match metric {
        Metric::WallTime | Metric::CpuTime => time(value),
        Metric::PeakMemory => size(value),
        Metric::Instructions | Metric::Cycles => scaled(value, 1000.0, ["", " k", " M", " G"]),
    }
}

pub fn ratio(ratio: f64) -> String {
    format!("{ratio:.3}×")
}

/// Rounded outwards, so that the printed interval never claims more than the real one.
pub fn ends(interval: Interval) -> String {
    format!(
        "{:.3} to {:.3}",
        (interval.low * 1e3).floor() / 1e3,
        (interval.high * 1e3).ceil() / 1e3
    )
}

/// What a speed-up does to the reading: 1.25× is -20%.
pub fn change(speedup: f64) -> String {
    format!("{:+.1}%", (1.0 / speedup - 1.0) * 100.0)
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn scaled(mut value: f64, step: f64, [mut unit, larger @ ..]: [&str; 4]) -> String {
    if value < step {
        return format!("{value:.0}{unit}");
    }
    for next in larger {
        if value >= step {
            (value, unit) = (value / step, next);
        }
    }
    format!("{}{unit}", three_digits(value))
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0.00123, 0.99996, 9.999, 119.7, 3599.9].map(time);
        assert_eq!(
            times,
            ["1.23 ms", "1.00 s", "10.0 s", "2 min 00 s", "1 h 00 min"]
        );
        assert_eq!(
            [12.0, 1536.0, 5e12].map(size),
            ["12 B", "1.50 KiB", "4657 GiB"]
        );
    }

    #[test]
    fn an_interval_that_holds_one_is_printed_so() {
        assert_eq!(
            ends(Interval {
                speedup: 1.01,
                low: 0.9999,
                high: 1.0201
            }),
            "0.999 to 1.021"
        );
    }
}
