//! Lays trees out as folders: shared ones made of hard links, and private copies.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::blob::{epoch, is_untouched, seal};
use super::{Digest, Entry, Store, TreeId, files};
use crate::error::{Context, Result};
use crate::threads::hold;

impl Store {
    /// The shared folder that holds `tree`. Its files are the store's own: never write there.
    pub fn checkout(&self, tree: TreeId) -> Result<PathBuf> {
        let checked = || hold(&self.checkouts);
        if let Some(folder) = checked().get(&tree).filter(|_| !self.saw_damage()) {
            return Ok(folder.clone());
        }
        let folder = self.root.join("trees").join(tree.to_string());
        let only_maker = self.lock(&format!("tree-{tree}"), || {})?;
        files::mark_used(&only_maker);
        if !self.matches(tree, &folder)? {
            let workspace = self.workspace()?;
            let fresh = workspace.path().join("tree");
            self.lay_out(tree, &fresh, &|digest, executable, to| {
                let blob = self.path_with_mode(digest, executable)?;
                // File systems limit the links to one file, and some have none.
                fs::hard_link(blob, to).or_else(|_| self.copy_file(digest, executable, to))
            })?;
            files::remove_tree(&folder)?;
            fs::create_dir_all(self.root.join("trees")).at(&self.root)?;
            fs::rename(&fresh, &folder).at(&folder)?;
        }
        checked().insert(tree, folder.clone());
        Ok(folder)
    }

    /// Writes a private copy of `tree` to the folder `to`.
    pub fn copy_tree(&self, tree: TreeId, to: &Path) -> Result<()> {
        self.lay_out(tree, to, &|digest, executable, to| {
            self.copy_file(digest, executable, to)
        })
    }

    fn copy_file(&self, digest: Digest, executable: bool, to: &Path) -> Result<()> {
        fs::copy(self.path(digest)?, to)
            .and_then(|_| seal(to, executable))
            .at(to)
    }

    fn lay_out(
        &self,
        tree: TreeId,
        root: &Path,
        file: &dyn Fn(Digest, bool, &Path) -> Result<()>,
    ) -> Result<()> {
        self.gather([tree])?;
        fs::create_dir_all(root).at(root)?;
        let mut folders = vec![root.to_owned()];
        for (path, entry) in self.walk(tree)? {
            let to = root.join(path);
            match entry {
                Entry::File { digest, executable } => file(digest, executable, &to)?,
                Entry::Link(target) => files::symlink(&target, &to).at(&to)?,
                Entry::Dir(_) => {
                    fs::create_dir(&to).at(&to)?;
                    folders.push(to);
                }
            }
        }
        for folder in folders {
            files::set_mode(&folder, true).at(&folder)?;
            if cfg!(unix) {
                File::open(&folder)
                    .and_then(|folder| folder.set_modified(epoch()))
                    .at(&folder)?;
            }
        }
        Ok(())
    }

    /// Any write to a file, and any name added to a folder, moves a time off the epoch.
    fn matches(&self, tree: TreeId, root: &Path) -> Result<bool> {
        Ok(root.is_dir()
            && self.walk(tree)?.iter().all(|(path, entry)| {
                fs::symlink_metadata(root.join(path)).is_ok_and(|found| match *entry {
                    Entry::File { digest, .. } => is_untouched(&found, digest),
                    Entry::Link(_) => found.is_symlink(),
                    Entry::Dir(_) => {
                        found.is_dir()
                            && (cfg!(windows) || found.modified().is_ok_and(|time| time == epoch()))
                    }
                })
            }))
    }
}
