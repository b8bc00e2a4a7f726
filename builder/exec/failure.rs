//! Reads a failed step's log for the few lines that matter, and for causes that it knows.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::Hint;
use crate::error::{Context, Result};

const MAX_LINE: u64 = 16 << 10;
const SHOWN_WIDTH: usize = 300;
const SHOWN_ERRORS: usize = 12;
const SHOWN_TAIL: usize = 8;
/// Compilers explain an error on the lines after it.
const LINES_AFTER_ERROR: usize = 3;

/// Signs, with their advice.
const CAUSES: &[(&str, &str)] = &[
    ("No space left on device", "the disk is full"),
    (
        r"(?i)out of memory|cannot allocate memory|^exit status 137$",
        "memory probably ran out; fewer `--jobs` need less",
    ),
    (
        r"^exit status 141$",
        "a command wrote to a closed pipe, as before `head`; scripts run with `pipefail`",
    ),
    (
        r": command not found$",
        "a command is missing; `image: {from: …, packages: […]}` adds Debian packages",
    ),
    (
        r"Could not resolve host|Temporary failure in name resolution|Network is unreachable",
        "steps have no network; name the download under `inputs`",
    ),
    (
        "Read-only file system",
        "a step writes only to its starting folder, `$OUT`, `$HOME` and `/tmp`",
    ),
    (
        r"raw profile version mismatch|unsupported instrumentation profile format version",
        "the profile was written by another LLVM version than the one that reads it",
    ),
    (
        r"libclang_rt\.profile.*No such file",
        "clang's profile runtime for this target is missing from the image",
    ),
];

static ERROR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)(^|[\s:-])(error|fatal)(\[\w+\])?( at .*)?:|undefined (reference|symbol)|^FAILED:|panicked at").ok()
});
static COLOUR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").ok());

pub struct Summary {
    pub excerpt: String,
    pub advice: Vec<String>,
}

/// Calls `visit` with each line of a log. A line without end comes in pieces.
pub fn each_line(log: &Path, mut visit: impl FnMut(&str)) -> Result<()> {
    let mut reader = BufReader::new(File::open(log).at(log)?);
    let mut line = Vec::new();
    while reader
        .by_ref()
        .take(MAX_LINE)
        .read_until(b'\n', &mut line)
        .at(log)?
        > 0
    {
        let text = String::from_utf8_lossy(&line);
        match COLOUR.as_ref().filter(|_| line.contains(&0x1b)) {
            Some(colour) => visit(colour.replace_all(&text, "").trim_end()),
            None => visit(text.trim_end()),
        }
        line.clear();
    }
    Ok(())
}

/// The first errors of a log and its end. `status` is matched against the signs as a last line.
pub fn summarize(log: &Path, status: &str, hints: &[Hint]) -> Result<Summary> {
    let causes: Vec<(&str, &str)> = hints
        .iter()
        .map(|hint| (hint.sign, hint.advice.as_str()))
        .chain(CAUSES.iter().copied())
        .collect();
    let signs = RegexSet::new(causes.iter().map(|cause| cause.0))?;
    let mut seen: std::collections::BTreeSet<usize> = signs.matches(status).into_iter().collect();
    let (mut errors, mut tail) = (Vec::new(), VecDeque::new());
    let (mut number, mut following) = (0_usize, 0);
    each_line(log, |line| {
        if line.is_empty() {
            return;
        }
        number += 1;
        if signs.is_match(line) {
            seen.extend(signs.matches(line));
        }
        if errors.len() < SHOWN_ERRORS {
            if ERROR.as_ref().is_some_and(|error| error.is_match(line)) {
                following = LINES_AFTER_ERROR + 1;
            }
            if following > 0 {
                following -= 1;
                errors.push((number, line.to_owned()));
            }
        }
        if tail.len() == SHOWN_TAIL {
            tail.pop_front();
        }
        tail.push_back((number, line.to_owned()));
    })?;

    let (mut lines, mut last) = (Vec::new(), 0);
    // The end of the log may start before its first error.
    errors.extend(tail);
    errors.sort_by_key(|(number, _)| *number);
    for (number, line) in errors {
        if number > last {
            lines.extend((number > last + 1).then(|| "…".to_owned()));
            lines.push(
                line.chars()
                    .take(SHOWN_WIDTH)
                    .map(|c| if c.is_control() { ' ' } else { c })
                    .collect(),
            );
            last = number;
        }
    }
    let advice = seen
        .into_iter()
        .filter_map(|index| causes.get(index))
        .map(|cause| cause.1.to_owned())
        .collect();
    Ok(Summary {
        excerpt: lines.join("\n"),
        advice,
    })
}

/// The newest line of a log that is still being written.
pub fn last_line(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(1024),
    ))
    .ok()?;
    let mut end = Vec::new();
    file.take(1024).read_to_end(&mut end).ok()?;
    String::from_utf8_lossy(&end)
        .lines()
        .rev()
        .find(|line| !line.trim().is_empty())
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_error_is_not_drowned_by_what_follows() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let noise = |count| {
            (0..count)
                .map(|n| format!("compiling error{n}.c\n"))
                .collect::<String>()
        };
        std::fs::write(
            &log,
            format!(
                "{}\x1b[1ma.c:3:1: error: oops\x1b[0m\n{}cp: No space left on device",
                noise(50),
                noise(500)
            ),
        )
        .unwrap();
        let summary = summarize(log.path(), "exit status 1", &[]).unwrap();
        assert!(
            summary.excerpt.starts_with("…\na.c:3:1: error: oops\n"),
            "{}",
            summary.excerpt
        );
        assert_eq!(summary.excerpt.lines().count(), 2 + 4 + SHOWN_TAIL);
        assert_eq!(summary.advice, ["the disk is full"]);
    }
}
