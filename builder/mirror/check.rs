//! Checks every byte of a site against its index.

use std::collections::BTreeMap;
use std::path::Path;

use super::edition::{Edition, JOURNAL, State, no_site};
use super::storage::{Location, Storage, mismatch};
use super::words::SitePath;
use super::{index, page};
use crate::dist::{self, PublicKey};
use crate::error::{Context, Error, Result};
use crate::progress;
use crate::store::{Digest, Hashing, files::Pending};
use crate::threads::side_by_side;

/// Whether `location` is meant as a site, and not as an output folder.
pub fn is_site(location: &Location) -> bool {
    let Location::Folder(folder) = location else {
        return true;
    };
    let has = |name: &str| folder.join(name).exists();
    !has(dist::SUMS) && [index::FILE, "releases"].into_iter().any(has)
}

/// The edition, and the files that were checked. The error lists every one that is wrong.
pub fn check(
    site: &dyn Storage,
    trusted: &[PublicKey],
    allow_expired: bool,
) -> Result<(Edition, Vec<String>)> {
    loop {
        let State {
            edition, journal, ..
        } = State::read(site)?;
        let edition = edition.ok_or_else(|| no_site(site))?;
        edition.check_signer(site, trusted)?;
        if !allow_expired {
            edition.check_fresh(site)?;
        }
        let views = |edition: &Edition| -> Result<BTreeMap<SitePath, Digest>> {
            let views = edition.views()?.into_iter();
            Ok(views.map(|(path, view)| (path, view.digest())).collect())
        };
        let mut expected = edition.files();
        let mut problems = Vec::new();
        let mut own = views(&edition)?;
        if page::format_on(site)?.is_some_and(|format| format != page::FORMAT) {
            let fault = format!(
                "{} is from another version of builder, and cannot be checked",
                page::FILE
            );
            // It has commands for people to paste, and anyone can claim another version.
            match trusted {
                [] => progress::warn(fault),
                _ => problems.push(fault),
            }
            own.remove(page::FILE);
        }

        // A view may be that of a newer edition, if all files of that one are there too.
        let other = journal
            .as_ref()
            .and_then(|journal| journal.other(site, &edition).ok())
            .filter(|other| {
                other.index.serial >= edition.index.serial
                    && other.check_signer(site, trusted).is_ok()
            });
        let mut ahead = None;
        if let Some(other) = other {
            progress::warn(format_args!(
                "{} shows an update that is under way or was stopped; the next one finishes it",
                site.name(JOURNAL)
            ));
            if other.text != edition.text {
                expected.extend(other.files());
            }
            ahead = Some(views(&other)?);
        }
        let either = |path: &SitePath, found: Option<Digest>| {
            let other = ahead.as_ref().filter(|_| own.contains_key(path));
            other.is_some_and(|other| other.get(path).copied() == found)
        };

        let is_named = |path: &str| {
            [&expected, &own]
                .into_iter()
                .chain(&ahead)
                .any(|files| files.contains_key(path))
        };
        let strays = ["dist", "releases"]
            .into_iter()
            .flat_map(|folder| site.list(folder));
        let (channels, others): (Vec<_>, Vec<_>) = strays
            .filter(|path| !is_named(path))
            .partition(|path| path.starts_with("dist/channel-"));
        // rustup would install from these. The others may be from a run that was stopped.
        let passing = journal
            .as_ref()
            .map(|journal| &journal.passing)
            .filter(|_| ahead.is_some());
        let channels = channels
            .iter()
            .filter(|path| passing.is_none_or(|passing| !passing.contains(path.as_str())));
        problems.extend(channels.map(|path| format!("{path:?} is not in the index")));
        if let Some(first) = others.iter().min() {
            progress::warn(format_args!(
                "files that the index does not name: {}, such as {first:?}",
                others.len()
            ));
        }

        let expected: Vec<_> = expected.iter().chain(&own).collect();
        let faults = side_by_side(&expected, |&(path, &digest)| {
            Ok(match site.hash(path)? {
                found if found == Some(digest) || either(path, found) => None,
                Some(found) => Some(mismatch(found, digest).within(path).message),
                None => Some(format!("{path} is missing")),
            })
        })?;
        problems.extend(faults.into_iter().flatten());
        if problems.is_empty() {
            let paths = expected.iter().map(|(path, _)| path.to_string()).collect();
            return Ok((edition, paths));
        }
        // A writer may have come by since the index was read.
        let now = State::read(site)?;
        let newer = now
            .edition
            .is_some_and(|now| now.index.serial > edition.index.serial);
        if !newer && (journal.is_some() || now.journal.is_none()) {
            return Err(Error::failed(format!("{} does not verify", site.name("")))
                .excerpt(problems.join("\n"))
                .help("in a mirror, `builder mirror --recheck` fetches what is damaged"));
        }
    }
}

/// Lays the release `id` out in `folder`, less its rustup components, as a build would have.
pub fn download(site: &dyn Storage, edition: &Edition, id: &str, folder: &Path) -> Result<()> {
    let prefix = format!("releases/{id}/");
    for (path, digest) in edition.files() {
        let Some(name) = path.strip_prefix(&prefix) else {
            continue;
        };
        let mut pending = Pending::new(&folder.join(name))?;
        let mut out = Hashing::new(&mut pending.file);
        if let Some(opened) = site.open_once(&path)? {
            let mut body = std::io::Read::take(opened.body, digest.size.saturating_add(1));
            std::io::copy(&mut body, &mut out).context(|| site.name(&path))?;
        }
        match out.finish().0 {
            found if found == digest => pending.commit()?,
            found => return Err(mismatch(found, digest).within(site.name(&path))),
        }
    }
    Ok(())
}
