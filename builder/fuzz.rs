//! Feeds a parser seeded mutations of good samples. It may refuse them, and must never panic.
//! Every test named `fuzzed` uses this; `ci/fuzz.sh` runs them for much longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// What tends to sit on a boundary: of numbers, of characters, and of the syntaxes that we read.
const EDGES: [&[u8]; 24] = [
    b"\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\0\x80",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"18446744073709551615",
    b"4294967296",
    b"-1",
    b"1e999",
    b"NaN",
    "é".as_bytes(),
    "\u{feff}".as_bytes(),
    b"\r\n",
    b"\n\n",
    b"\t",
    b" ",
    b"../",
    b": ",
    b"null",
    b"[]",
    b"{}",
    b"\"",
    b"(",
    b"*",
];

/// `read` says whether it accepts its input, as it must each of the `samples`.
pub fn bytes(samples: &[impl AsRef<[u8]>], read: impl Fn(&[u8]) -> bool) {
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for sample in &samples {
        assert!(read(sample), "refused: {}", sample.escape_ascii());
    }
    let mut dice = Rng::with_seed(setting("BUILDER_FUZZ_SEED", 1));
    for round in 0..setting("BUILDER_FUZZ_ROUNDS", 300) {
        let mut input = samples[dice.usize(..samples.len())].to_vec();
        for _ in 0..1 << dice.u32(..4) {
            let other = samples[dice.usize(..samples.len())];
            mutate(&mut input, other, &mut dice);
        }
        if catch_unwind(AssertUnwindSafe(|| read(&input))).is_err() {
            panic!("round {round} panicked on b\"{}\"", input.escape_ascii());
        }
    }
}

pub fn text(samples: &[impl AsRef<str>], read: impl Fn(&str) -> bool) {
    let samples: Vec<&str> = samples.iter().map(AsRef::as_ref).collect();
    bytes(&samples, |input| read(&String::from_utf8_lossy(input)));
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn mutate(input: &mut Vec<u8>, other: &[u8], dice: &mut Rng) {
    let stretch = |length: usize, dice: &mut Rng| {
        let (start, most) = (dice.usize(..=length), 1 << dice.u32(..7));
        start..length.min(start + dice.usize(..=most))
    };
    let (mut place, edge) = (stretch(input.len(), dice), EDGES[dice.usize(..EDGES.len())]);
    let new = match dice.u32(..16) {
        0 => return input.truncate(place.start),
        1..3 => Vec::new(),
        3..5 => other[stretch(other.len(), dice)].to_vec(),
        5 => input[place.clone()].repeat(dice.usize(2..80)),
        6..9 => edge.to_vec(),
        // The rest keep the length, and so the offsets in a binary format.
        9..13 => {
            place.end = input.len().min(place.start + edge.len());
            edge.to_vec()
        }
        _ => {
            place.end = input.len().min(place.start + 1);
            vec![dice.u8(..)]
        }
    };
    input.splice(place, new);
}

#[test]
#[should_panic(expected = "panicked on")]
fn a_slice_inside_a_character_is_found() {
    text(&["name: value"], |line| line.split_at(4).0 == "name");
}
