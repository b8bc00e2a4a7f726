//! Records: small JSON files, filed by kind and key. One that cannot be read is a miss.

use std::fs;
use std::io::Read;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Sha256, Store, TreeId, files};
use crate::error::Result;

impl Store {
    fn record_path(&self, kind: &str, key: Sha256) -> PathBuf {
        self.root.join(format!("records/{kind}/{key}.json"))
    }

    pub fn record<T: DeserializeOwned>(&self, kind: &str, key: Sha256) -> Option<T> {
        let mut file = fs::File::open(self.record_path(kind, key)).ok()?;
        files::mark_used(&file);
        let mut json = Vec::new();
        file.read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub fn set_record(&self, kind: &str, key: Sha256, value: &impl Serialize) -> Result<()> {
        files::write_atomically(&self.record_path(kind, key), &serde_json::to_vec(value)?)
    }

    /// The keys of all records of a kind.
    pub fn record_keys(&self, kind: &str) -> Vec<Sha256> {
        let entries = fs::read_dir(self.root.join("records").join(kind))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter_map(|entry| entry.path().file_stem()?.to_str()?.parse().ok())
            .collect()
    }

    /// Whether a tree that was whole can be taken to be so still. Looking at every blob of a large
    /// one takes seconds, so that waits until some blob has been found missing.
    pub fn seems_whole(&self, tree: TreeId) -> bool {
        if self.saw_damage() {
            self.has_tree(tree)
        } else {
            self.has(tree.0)
        }
    }

    /// As `memo`, for a tree that may be large and need only seem whole.
    /// It remembers while vendoring too, so a download inside `make` must then be asked for outside.
    pub fn quick_memo(
        &self,
        recipe: &impl Serialize,
        make: impl FnOnce() -> Result<TreeId>,
    ) -> Result<TreeId> {
        match self.record("memos", Sha256::of_json(recipe)?) {
            Some(tree) if self.seems_whole(tree) => Ok(tree),
            _ => self.memo(recipe, make),
        }
    }

    /// The tree that `make` gave for `recipe` before, if it is still whole; else makes it.
    /// `recipe` must name everything that the result depends on, a version of `make` included.
    pub fn memo(
        &self,
        recipe: &impl Serialize,
        make: impl FnOnce() -> Result<TreeId>,
    ) -> Result<TreeId> {
        let key = Sha256::of_json(recipe)?;
        let known = || {
            self.record("memos", key)
                .filter(|&tree| !self.is_vendoring() && self.has_tree(tree))
        };
        if let Some(tree) = known() {
            return Ok(tree);
        }
        let _only_maker = self.lock(&format!("memo-{key}"), || {})?;
        if let Some(tree) = known() {
            return Ok(tree);
        }
        let tree = make()?;
        self.set_record("memos", key, &tree)?;
        Ok(tree)
    }
}
