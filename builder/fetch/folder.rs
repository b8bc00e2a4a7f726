//! `path` sources: a folder on this machine, less what `.gitignore` names and what builder wrote.
//! What `stat` said of each file is remembered, so that an unchanged file is not read again.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use ignore::{WalkBuilder, WalkState};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Fetcher, Scope, git};
use crate::error::{Context, Error, Result};
use crate::store::{Digest, Entry, Sha256, Store, TreeBuilder, TreeId, files};

/// The files that mark an output folder of builder's, and a cache such as Cargo's `target`.
const MARKERS: [&str; 2] = [".builder-out", "CACHEDIR.TAG"];

/// Size, inode, and the times of the last write and the last change in nanoseconds.
type Stamp = [u64; 4];

#[derive(Serialize)]
enum Found {
    File { stamp: Stamp, executable: bool },
    Link(String),
}

/// The last reading of a folder. The list of files is a record of its own, and much larger.
#[derive(Serialize, Deserialize)]
struct Reading {
    listing: Sha256,
    tree: TreeId,
}

pub(super) fn read(fetcher: &Fetcher<'_>, typed: &Path, scope: &Scope) -> Result<TreeId> {
    let store = fetcher.store;
    let root = fs::canonicalize(typed)
        .map_err(|error| Error::usage(format!("{}: {error}", typed.display())))?;
    if !root.is_dir() {
        return Err(Error::usage(format!("{} is not a folder", typed.display()))
            .help("name the folder, and keep single files of it with `paths`"));
    }
    let started = SystemTime::now();
    let listing = list(fetcher, &root, scope)?;
    let key = Sha256::of_json(&(1, root.to_string_lossy(), scope))?;
    let listing_hash = Sha256::of_json(&listing)?;
    if let Some(last) = store.record::<Reading>("folders", key)
        && last.listing == listing_hash
        && store.seems_whole(last.tree)
    {
        return Ok(last.tree);
    }

    let known: HashMap<String, (Stamp, Digest)> =
        store.record("folder-files", key).unwrap_or_default();
    let entries = listing.par_iter().map(|(path, found)| match *found {
        Found::Link(ref target) => Ok(Entry::Link(target.clone())),
        Found::File { stamp, executable } => {
            let digest = match known.get(path) {
                Some(&(then, digest)) if then == stamp && store.has(digest) => digest,
                _ => copy_in(store, &root.join(path), executable)?,
            };
            Ok(Entry::File { digest, executable })
        }
    });
    let entries: Vec<Entry> = entries.collect::<Result<_>>()?;

    let mut tree = TreeBuilder::new(store);
    let (mut settled, mut all_settled) = (HashMap::new(), true);
    for ((path, found), entry) in listing.iter().zip(entries) {
        if let (Found::File { stamp, .. }, Entry::File { digest, .. }) = (found, &entry) {
            if is_settled(*stamp, started) {
                settled.insert(path, (stamp, *digest));
            } else {
                all_settled = false;
            }
        }
        tree.insert(path, entry)?;
    }
    let tree = tree.finish()?;
    store.set_record("folder-files", key, &settled)?;
    if all_settled {
        let listing = listing_hash;
        store.set_record("folders", key, &Reading { listing, tree })?;
    }
    Ok(tree)
}

fn copy_in(store: &Store, file: &Path, executable: bool) -> Result<Digest> {
    store
        .put_reader(File::open(file).at(file)?, executable)
        .at(file)
}

/// A second write within one tick of the file system's clock would leave the stamp as it is,
/// so a stamp counts only if that tick was over before the file was read.
fn is_settled([.., changed]: Stamp, started: SystemTime) -> bool {
    let whole_seconds = changed.is_multiple_of(1_000_000_000);
    let tick = Duration::from_millis(if whole_seconds { 2000 } else { 50 });
    SystemTime::UNIX_EPOCH + Duration::from_nanos(changed) + tick < started
}

#[cfg(unix)]
fn stamp(metadata: &Metadata) -> Stamp {
    use std::os::unix::fs::MetadataExt;
    let time =
        |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos) as u64;
    [
        metadata.len(),
        metadata.ino(),
        time(metadata.mtime(), metadata.mtime_nsec()),
        time(metadata.ctime(), metadata.ctime_nsec()),
    ]
}

#[cfg(not(unix))]
fn stamp(metadata: &Metadata) -> Stamp {
    let written = metadata.modified().ok();
    let written = written.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let written = written.unwrap_or_default().as_nanos() as u64;
    [metadata.len(), 0, written, written]
}

/// The files and links to keep, sorted. As in git, a folder without any is not kept.
fn list(fetcher: &Fetcher<'_>, root: &Path, scope: &Scope) -> Result<Vec<(String, Found)>> {
    let store_root = fetcher.store.root().to_owned();
    // Bundled recipes lie in the store, where the rules of a repository around it do not count.
    let in_repository = !root.starts_with(&store_root)
        && root.ancestors().any(|folder| folder.join(".git").exists());
    let lock = real_path(fetcher.lock.path());
    // The recipe is left out too, or editing its training would compile everything again.
    let own = ["lock", "yaml", "yml"].map(|ending| lock.with_extension(ending));
    let (top, kept) = (root.to_owned(), scope.clone());
    let wanted = move |path: &Path, is_folder: bool| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ours = if is_folder {
            path == store_root || MARKERS.iter().any(|marker| path.join(marker).exists())
        } else {
            own.iter().any(|file| file.as_os_str() == path)
                || name.starts_with(files::Pending::PREFIX)
        };
        !ours && name != ".git" && (kept.covers("") || kept.touches(&relative(path, &top)))
    };

    let (sender, receiver) = mpsc::channel();
    let filter = wanted.clone();
    let walk = WalkBuilder::new(root)
        .standard_filters(false)
        .git_ignore(true)
        .parents(in_repository)
        .require_git(in_repository)
        .filter_entry(move |entry| {
            filter(
                entry.path(),
                entry.file_type().is_some_and(|kind| kind.is_dir()),
            )
        })
        .build_parallel();
    std::thread::scope(|threads| {
        if in_repository {
            threads.spawn(|| {
                for file in git::tracked_though_ignored(root) {
                    if file.symlink_metadata().is_ok() && wanted(&file, false) {
                        drop(sender.send(look_at(&file, root)));
                    }
                }
            });
        }
        walk.run(|| {
            Box::new(|entry| {
                drop(sender.send(match entry {
                    Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => Ok(None),
                    Ok(entry) => look_at(entry.path(), root),
                    Err(error) if error.is_io() => Err(error.into()),
                    // Git too passes over a line of `.gitignore` that it cannot read.
                    Err(_) => Ok(None),
                }));
                WalkState::Continue
            })
        });
    });
    let mut listing: Vec<(String, Found)> = receiver
        .try_iter()
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    listing.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    listing.dedup_by(|a, b| a.0 == b.0);
    Ok(listing)
}

fn look_at(path: &Path, root: &Path) -> Result<Option<(String, Found)>> {
    let not_text = || Error::failed(format!("{}: the name is not UTF-8", path.display()));
    path.to_str().ok_or_else(not_text)?;
    let metadata = fs::symlink_metadata(path).at(path)?;
    let found = if metadata.is_symlink() {
        let target = fs::read_link(path).at(path)?;
        Found::Link(target.to_str().ok_or_else(not_text)?.to_owned())
    } else if metadata.is_file() {
        Found::File {
            stamp: stamp(&metadata),
            executable: files::is_executable(&metadata),
        }
    } else {
        // Sockets and pipes, as editors and language servers leave them, are no source.
        return Ok(None);
    };
    Ok(Some((relative(path, root), found)))
}

fn relative(path: &Path, root: &Path) -> String {
    let inner = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    inner.replace(std::path::MAIN_SEPARATOR, "/")
}

/// The path that a walk would find `file` under. The file need not exist yet.
fn real_path(file: &Path) -> PathBuf {
    let real = std::path::absolute(file).ok().and_then(|file| {
        Some(
            fs::canonicalize(file.parent()?)
                .ok()?
                .join(file.file_name()?),
        )
    });
    real.unwrap_or_else(|| file.to_owned())
}
