//! Moves a site from one edition to the next, so that a reader or a crash at any moment finds one
//! of them whole: files, signatures, the journal, the views, and last the index.
//! The index is replaced only if it is still the one that was read; else all starts again.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use super::edition::{Edition, JOURNAL, Journal, State, View};
use super::storage::{Condition, Content, Writable};
use super::words::SitePath;
use super::{index, page};
use crate::error::{Error, Result};
use crate::progress;
use crate::threads::side_by_side;

const ATTEMPTS: u32 = 100;

pub struct Updated {
    pub edition: Edition,
    pub changed: bool,
}

/// `next` puts the files of the edition that it returns in place. It may be called several times.
pub fn update(
    site: &dyn Writable,
    mut next: impl FnMut(Option<&Edition>) -> Result<Edition>,
) -> Result<Updated> {
    let mut passing = None;
    for attempt in 0..ATTEMPTS {
        let state = State::read(site)?;
        let current = state.edition.as_ref();
        let tried = next(current).and_then(|edition| {
            let changed = current.is_none_or(|current| {
                current.text != edition.text || current.selection != edition.selection
            });
            if current.is_none() {
                check_vacant(site, &edition)?;
            }
            let stands = !changed || {
                let journal = Journal::between(current, &edition)?;
                let all: &mut BTreeSet<SitePath> = passing.get_or_insert_default();
                all.extend(journal.passing.iter().cloned());
                commit(site, &state, &edition, &journal)?
            };
            Ok(stands.then_some(Updated { edition, changed }))
        });
        match tried {
            Ok(Some(updated)) => {
                return settle(site, &passing.unwrap_or_default()).map(|()| updated);
            }
            // Another writer may have taken away what this attempt relied on.
            Err(error) if is_current(site, current).unwrap_or(true) => {
                if let Some(passing) = &passing {
                    // The first fault is the one to tell, and the next run settles the site.
                    let _ = settle(site, passing);
                }
                return Err(error);
            }
            Ok(None) | Err(_) => pause(attempt),
        }
    }
    Err(crowded(site))
}

/// False if another writer was first.
fn commit(site: &dyn Writable, state: &State, new: &Edition, journal: &Journal) -> Result<bool> {
    let old = state.edition.as_ref();
    if state.journal.is_some() {
        settle(site, &BTreeSet::new())?;
    }
    for (path, signature) in &new.signatures {
        site.put(path, Content::Bytes(signature), Condition::None)?;
    }
    let journal = serde_json::to_vec(journal)?;
    let journal = Content::Bytes(&journal);
    site.put(JOURNAL, journal, Condition::None)?;
    if site.folder().is_none() && site.put(JOURNAL, journal, Condition::Tag("\"0\""))? {
        progress::warn(
            "this server ignores `If-Match`, so of two writers at once one may be lost; run one at a time",
        );
    }
    write_views(site, new)?;
    let condition = match (old, &state.tag) {
        (None, _) => Condition::Absent,
        (Some(_), Some(tag)) => Condition::Tag(tag),
        (Some(_), None) => Condition::None,
    };
    // If an answer was lost, the repeated request fails on what the first one wrote.
    Ok(
        site.put(index::FILE, Content::Bytes(new.text.as_bytes()), condition)?
            || is_current(site, Some(new))?,
    )
}

/// Makes the views follow the index, which finishes an update that committed and undoes one that
/// did not. Every writer ends with this, so the last one leaves the site right.
/// `own` is what this writer's journal calls passing, since another may have replaced the file.
fn settle(site: &dyn Writable, own: &BTreeSet<SitePath>) -> Result<()> {
    for attempt in 0..ATTEMPTS {
        let state = State::read(site)?;
        let current = state.edition.as_ref();
        let work = || -> Result<()> {
            current.map_or(Ok(()), |current| write_views(site, current))?;
            let passing = match &state.journal {
                Some(journal) => own | &journal.passing,
                None if own.is_empty() => return Ok(()),
                None => own.clone(),
            };
            let kept = current.map(Edition::paths).transpose()?.unwrap_or_default();
            let mut gone: Vec<_> = passing.difference(&kept).collect();
            // The page goes last, since it tells that the other views are ours.
            let page = gone.iter().position(|path| &***path == page::FILE);
            let page = page.map(|place| gone.remove(place));
            side_by_side(&gone, |path| site.remove(path))?;
            page.map_or(Ok(()), |page| site.remove(page))?;
            site.remove(JOURNAL)
        };
        let result = work();
        if is_current(site, current)? {
            return result;
        }
        pause(attempt);
    }
    Err(crowded(site))
}

fn write_views(site: &dyn Writable, edition: &Edition) -> Result<()> {
    for (path, view) in edition.views()? {
        if site.digest(&path)? == Some(view.digest()) {
            continue;
        }
        let bytes = match view {
            View::Text(bytes) => bytes,
            View::Like(file, digest) => site.read_exactly(&file, digest)?,
        };
        site.put(&path, Content::Bytes(&bytes), Condition::None)?;
    }
    Ok(())
}

/// A new site replaces no page or channel of somebody else's.
fn check_vacant(site: &dyn Writable, new: &Edition) -> Result<()> {
    for (path, _) in new.views()? {
        if site.open_once(&path)?.is_some() && page::format_on(site)?.is_none() {
            return Err(Error::usage(format!(
                "{} is in the way: it is not part of a site of builder's",
                site.name(&path)
            ))
            .help("name an empty folder or prefix"));
        }
    }
    Ok(())
}

fn is_current(site: &dyn Writable, edition: Option<&Edition>) -> Result<bool> {
    let found = site.read(index::FILE, index::MAX_BYTES)?;
    Ok(found.as_ref().map(|(bytes, _)| bytes.as_slice())
        == edition.map(|edition| edition.text.as_bytes()))
}

/// Of uneven length, so that rivals fall out of step.
fn pause(attempt: u32) {
    let chance = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .subsec_micros();
    let longest = 50 * (attempt + 1).min(40);
    std::thread::sleep(Duration::from_millis((chance % longest).into()));
}

fn crowded(site: &dyn Writable) -> Error {
    Error::failed(format!(
        "{} changed under this run {ATTEMPTS} times",
        site.name(index::FILE)
    ))
    .help("run the command again when fewer others write to the site")
}
