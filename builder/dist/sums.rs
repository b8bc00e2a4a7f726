//! Lists of checksums, in the form that `sha256sum -c` reads.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use crate::error::{Context, Error, Result};
use crate::store::Sha256;

pub const FILE: &str = "SHA256SUMS";

pub type Sums = BTreeMap<String, Sha256>;

pub fn is_archive(name: &str) -> bool {
    name.ends_with(".tar.xz") || name.ends_with(".zip")
}

pub fn line(name: &str, sha256: Sha256) -> String {
    format!("{sha256}  {name}\n")
}

pub fn read(file: &Path) -> Result<Sums> {
    let text = std::fs::read_to_string(file).at(file)?;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty());
    lines
        .map(|(index, line)| {
            parse(line).ok_or_else(|| {
                Error::failed(format!(
                    "{}:{}: expected a SHA-256 and a file of this folder",
                    file.display(),
                    index + 1
                ))
            })
        })
        .collect()
}

fn parse(line: &str) -> Option<(String, Sha256)> {
    let (hash, rest) = line.split_once(' ')?;
    let name = rest
        .strip_prefix([' ', '*'])
        .filter(|name| stays_inside(name))?;
    Some((name.trim_start_matches("./").to_owned(), hash.parse().ok()?))
}

pub fn stays_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The archives of an output folder and of its `dist`, by their path from it.
pub fn archives(folder: &Path) -> Result<Vec<String>> {
    Ok(names(folder)?
        .into_iter()
        .filter(|name| is_archive(name))
        .collect())
}

/// As `archives`, with every other file too.
pub fn names(folder: &Path) -> Result<Vec<String>> {
    let (mut found, mut ahead) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = ahead.pop() {
        let inner = folder.join(&prefix);
        for entry in std::fs::read_dir(&inner).at(&inner)? {
            let entry = entry.at(&inner)?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if !entry.file_type().at(&entry.path())?.is_dir() {
                // `sha256sum` would want such names escaped, and builder makes none.
                found.extend((!path.contains(['\n', '\r', '\\'])).then_some(path));
            } else if path == "dist" || path.starts_with("dist/") {
                ahead.push(path + "/");
            }
        }
    }
    found.sort();
    Ok(found)
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let sample = line("dist/a b.tar.xz", Sha256::of("x"));
    crate::fuzz::text(&[sample.trim_end()], |line| {
        parse(line)
            .inspect(|(name, _)| assert!(!name.split('/').any(|part| part == "..")))
            .is_some()
    });
}
