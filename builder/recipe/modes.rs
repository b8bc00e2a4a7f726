//! The `modes` of `cargo` and `cmake` entries.

use super::{Label, Target, Workload};
use crate::error::Result;

pub(super) fn check<M: PartialEq>(target: &Target, place: &[&str], modes: &[M]) -> Result<()> {
    let repeats = |(at, mode)| modes[..at].contains(mode);
    match modes.is_empty() || modes.iter().enumerate().any(repeats) {
        true => Err(target.error(place, "`modes` lists one or more modes, each once")),
        false => Ok(()),
    }
}

/// A copy of the entry for each of its modes, with that mode's name.
fn split(entry: &Workload) -> Vec<(&'static str, Workload)> {
    let mut copies = Vec::new();
    for &mode in entry.cargo.iter().flat_map(|work| &work.modes) {
        let mut copy = entry.clone();
        copy.cargo.iter_mut().for_each(|it| it.modes = vec![mode]);
        copies.push((mode.name(), copy));
    }
    for &mode in entry.cmake.iter().flat_map(|work| &work.modes) {
        let mut copy = entry.clone();
        copy.cmake.iter_mut().for_each(|it| it.modes = vec![mode]);
        copies.push((mode.name(), copy));
    }
    copies
}

/// Modes are timed apart, so a benchmark with several becomes one `NAME:MODE` for each.
pub(super) fn one_per_mode(target: &Target) -> Result<Vec<Workload>> {
    let mut entries: Vec<Workload> = Vec::new();
    for (index, entry) in target.spec.benchmark.iter().enumerate() {
        let error = |message| target.error(&["benchmark", &index.to_string(), "name"], message);
        let copies = split(entry);
        if copies.len() < 2 {
            entries.push(entry.clone());
            continue;
        }
        for (mode, copy) in copies {
            let name: Label = format!("{}:{mode}", entry.name).try_into().map_err(error)?;
            if target.spec.benchmark.iter().any(|other| other.name == name) {
                return Err(error(format!(
                    "one of its modes is timed as `{name}`, which is another entry's name"
                )));
            }
            entries.push(Workload { name, ..copy });
        }
    }
    Ok(entries)
}
