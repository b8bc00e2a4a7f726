//! Reads a folder on disk into a tree.

use std::fs::{self, File};
use std::path::Path;

use rayon::prelude::*;

use super::tree::{MAX_DEPTH, too_deep};
use super::{Digest, Directory, Entry, Store, TreeId, files};
use crate::error::{Context, Error, Result};

impl Store {
    /// Stores a copy of a folder.
    pub fn ingest(&self, folder: &Path) -> Result<TreeId> {
        self.ingest_folder(folder, false, 0)
    }

    /// Stores a folder that is about to be removed, moving its files where it can.
    pub fn absorb(&self, folder: &Path) -> Result<TreeId> {
        // A step may have swapped its output folder for a link to anywhere on this machine.
        if !fs::symlink_metadata(folder).at(folder)?.is_dir() {
            return Err(Error::failed(format!(
                "{} is no longer a folder",
                folder.display()
            )));
        }
        self.ingest_folder(folder, true, 0)
    }

    fn ingest_folder(&self, folder: &Path, take: bool, depth: usize) -> Result<TreeId> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&folder.to_string_lossy()));
        }
        if take {
            files::set_mode(folder, true).at(folder)?;
        }
        let children: Vec<fs::DirEntry> = fs::read_dir(folder)
            .and_then(Iterator::collect)
            .at(folder)?;
        let entries = children.par_iter().map(|child| {
            let path = child.path();
            Ok((
                text(Path::new(&child.file_name()), &path)?,
                self.ingest_entry(&path, take, depth)?,
            ))
        });
        self.put_directory(&entries.collect::<Result<Directory>>()?)
    }

    fn ingest_entry(&self, path: &Path, take: bool, depth: usize) -> Result<Entry> {
        let metadata = fs::symlink_metadata(path).at(path)?;
        if metadata.is_dir() {
            return self.ingest_folder(path, take, depth + 1).map(Entry::Dir);
        }
        if metadata.is_symlink() {
            return text(&fs::read_link(path).at(path)?, path).map(Entry::Link);
        }
        if !metadata.is_file() {
            return Err(Error::failed(format!(
                "{} is a socket, pipe or device, which a tree cannot hold",
                path.display()
            )));
        }
        let executable = files::is_executable(&metadata);
        // A file with a second name could be changed through it after the move.
        if take && files::has_one_name(&metadata) {
            files::set_mode(path, executable).at(path)?;
            let digest = Digest::of_file(path)?;
            if self.adopt(path, digest, executable).is_ok() {
                return Ok(Entry::File { digest, executable });
            }
        }
        let digest = self
            .put_reader(File::open(path).at(path)?, executable)
            .at(path)?;
        Ok(Entry::File { digest, executable })
    }
}

fn text(name: &Path, of: &Path) -> Result<String> {
    let name = name
        .to_str()
        .ok_or_else(|| Error::failed(format!("{}: the name is not UTF-8", of.display())))?;
    Ok(name.to_owned())
}
