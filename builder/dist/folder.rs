//! Writes a target's files into the output folder: all are staged first, then put in place.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{profiles, sums};
use crate::error::{Context, Result};
use crate::store::files::{self, Pending};
use crate::store::{Digest, Store};

/// Marks an output folder, so that a `path` source around it leaves it out. Also its lock.
pub const MARKER: &str = ".builder-out";

/// Files of a target that one build may write and the next may not.
const OPTIONAL: [&str; 3] = [profiles::ENDING, ".report.md", ".report.html"];

/// All that one target puts into the output folder.
pub struct Delivery {
    pub stem: String,
    /// By path from the output folder.
    pub files: BTreeMap<String, Digest>,
    /// Its tarballs are among the files.
    pub rustup: Option<super::rustup::Release>,
}

impl Delivery {
    pub fn add(&mut self, store: &Store, path: String, content: impl AsRef<[u8]>) -> Result<()> {
        self.files
            .insert(path, store.put_bytes(content.as_ref(), false)?);
        Ok(())
    }

    /// Adds a file with its `.sha256`.
    pub fn add_summed(&mut self, store: &Store, path: &str, digest: Digest) -> Result<()> {
        self.files.insert(path.to_owned(), digest);
        self.add(
            store,
            format!("{path}.sha256"),
            sums::line(path.rsplit('/').next().unwrap_or(path), digest.sha256),
        )
    }
}

pub fn ship(store: &Store, folder: &Path, delivery: &Delivery) -> Result<()> {
    let turn = files::lock_file(&folder.join(MARKER))?;
    turn.lock().at(folder)?;
    for entry in fs::read_dir(folder).at(folder)?.flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(Pending::PREFIX)
        {
            fs::remove_file(entry.path()).at(&entry.path())?;
        }
    }

    let mut staged = Vec::new();
    for (name, &digest) in &delivery.files {
        let path = folder.join(name);
        if !Digest::of_file(&path).is_ok_and(|found| found == digest) {
            let mut pending = Pending::new(&path)?;
            store.copy_to(digest, &mut pending.file).at(&path)?;
            pending.file.as_file().sync_all().at(&path)?;
            staged.push((!sums::is_archive(name), pending));
        }
    }
    // Archives first, so that nothing in place names a file that is not.
    staged.sort_by_key(|(later, _)| *later);
    staged
        .into_iter()
        .try_for_each(|(_, pending)| pending.commit())?;

    for name in OPTIONAL
        .iter()
        .map(|ending| format!("{}{ending}", delivery.stem))
    {
        let outdated = folder.join(&name);
        if !delivery.files.contains_key(&name) && outdated.exists() {
            fs::remove_file(&outdated).at(&outdated)?;
        }
    }
    delivery
        .rustup
        .iter()
        .try_for_each(|release| release.announce(folder))?;
    write_sums(folder, delivery)?;
    super::signed::drop_outdated(folder)
}

/// Earlier archives keep their recorded sums: hashing them again would bless any damage since.
fn write_sums(folder: &Path, delivery: &Delivery) -> Result<()> {
    let file = folder.join(sums::FILE);
    let earlier = sums::read(&file).unwrap_or_default();
    let mut text = String::new();
    for name in sums::archives(folder)? {
        let known = delivery
            .files
            .get(&name)
            .map(|digest| digest.sha256)
            .or_else(|| earlier.get(&name).copied());
        text += &sums::line(
            &name,
            known.map_or_else(
                || Digest::of_file(&folder.join(&name)).map(|digest| digest.sha256),
                Ok,
            )?,
        );
    }
    if fs::read_to_string(&file).is_ok_and(|found| found == text) {
        return Ok(());
    }
    files::write_atomically(&file, text.as_bytes())
}
