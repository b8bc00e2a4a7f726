//! The order of Debian's versions, `[EPOCH:]UPSTREAM[-REVISION]`, as deb-version(7) defines it.

use std::cmp::Ordering;

pub fn compare(a: &str, b: &str) -> Ordering {
    let pairs = split(a).into_iter().zip(split(b));
    pairs.fold(Ordering::Equal, |order, (a, b)| {
        order.then_with(|| compare_part(a, b))
    })
}

fn split(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

/// Runs of other characters and runs of digits are compared in turn.
fn compare_part(mut a: &str, mut b: &str) -> Ordering {
    let mut order = Ordering::Equal;
    while order.is_eq() && !(a.is_empty() && b.is_empty()) {
        order = next_runs(&mut a).cmp(&next_runs(&mut b));
    }
    order
}

/// Takes text and then a number off the front, as a value that sorts as they do.
fn next_runs<'v>(rest: &mut &'v str) -> (Vec<i32>, usize, &'v str) {
    let (text, after) = rest.split_at(
        rest.find(|c: char| c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    let number;
    (number, *rest) = after.split_at(
        after
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(after.len()),
    );
    // A tilde sorts before the end of the text, and letters before all other characters.
    let weights = text.bytes().map(|byte| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    });
    let number = number.trim_start_matches('0');
    (weights.chain([0]).collect(), number.len(), number)
}

#[cfg(test)]
#[test]
fn versions_sort_as_dpkg_sorts_them() {
    let rising = [
        "1.0~~",
        "1.0~rc1",
        "1.0",
        "1.0-1~deb12u1",
        "1.0-1",
        "1.0-1+b1",
        "1.0a",
        "1.0+dfsg",
        "1.0.1",
        "1.9",
        "1.10",
        "1:0.1",
    ];
    for (i, a) in rising.iter().enumerate() {
        for (j, b) in rising.iter().enumerate() {
            assert_eq!(compare(a, b), i.cmp(&j), "{a} and {b}");
        }
    }
    assert!(compare("0:1.01-0", "1.1").is_eq());
}
