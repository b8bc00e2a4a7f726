//! Trees from a vendor folder, and what to say when a pinned download is gone.

use super::archive;
use crate::error::{Error, Result};
use crate::store::{Entry, Store, TreeId};

pub const WAY_OUT: &str = "or give `--vendor DIR`, a folder that `builder vendor RECIPE` wrote on a machine that still has it";

/// The tree that the vendor folder has under `name`.
pub fn tree(store: &Store, name: &str) -> Result<Option<TreeId>> {
    let Some(packed) = store.vendored_tree(name) else {
        return Ok(None);
    };
    if store.has_tree(packed.tree) {
        return Ok(Some(packed.tree));
    }
    let Some(tarball) = store.find(packed.tarball) else {
        return Ok(None);
    };
    let top = archive::unpack(store, tarball)?.map(|top| store.directory(top));
    match top
        .transpose()?
        .as_ref()
        .and_then(|top| top.values().next())
    {
        Some(&Entry::Dir(tree)) if tree == packed.tree => Ok(Some(tree)),
        _ => Err(Error::failed(format!(
            "the vendor folder's files/{} is not the tree that its list says",
            packed.tarball
        ))),
    }
}
