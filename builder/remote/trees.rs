//! Trees in the API's `Tree` form: all folders of an output in one blob, without the files.

use std::collections::HashMap;

use prost::Message;

use super::{Server, api, named, parsed};
use crate::error::{Error, Result};
use crate::store::{Digest, Entry, MAX_DEPTH, Store, TreeId};

/// The limit on a `Tree`, which is read into memory. That of a million files has about 100 MB.
const LARGEST: u64 = 1 << 30;

/// `Tree`, with its folders left encoded: their digests are those of these very bytes.
#[derive(Message)]
struct Packed {
    #[prost(bytes = "vec", optional, tag = "1")]
    root: Option<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    children: Vec<Vec<u8>>,
}

/// Stores the `Tree` of `tree`, and describes it as the output `path`.
pub(super) fn pack(
    store: &Store,
    path: &str,
    tree: TreeId,
) -> Result<(api::OutputDirectory, Digest)> {
    let children = store
        .parts([tree])?
        .folders
        .into_iter()
        .filter(|&folder| folder != tree);
    let packed = Packed {
        root: Some(store.bytes(tree.0)?),
        children: children
            .map(|folder| store.bytes(folder.0))
            .collect::<Result<_>>()?,
    };
    let digest = store.put_bytes(&packed.encode_to_vec(), false)?;
    let output = api::OutputDirectory {
        path: path.to_owned(),
        tree_digest: Some(named(digest)),
        ..Default::default()
    };
    Ok((output, digest))
}

impl Server {
    /// Stores the folders of an output; its files stay on the server. None if it is lost.
    pub fn unpack(&self, store: &Store, output: &api::OutputDirectory) -> Result<Option<TreeId>> {
        let digest = parsed(output.tree_digest.as_ref())?;
        if digest.size > LARGEST {
            return Err(Error::failed(format!(
                "the list of the files in `{}` passes the limit of {LARGEST} bytes",
                output.path
            )));
        }
        if !self.fetch(store, digest)? {
            return Ok(None);
        }
        let packed = Packed::decode(&store.bytes(digest)?[..])?;
        for child in &packed.children {
            store.put_bytes(child, false)?;
        }
        let root = TreeId(store.put_bytes(&packed.root.unwrap_or_default(), false)?);
        canonical(store, root, 0, &mut HashMap::new()).map(Some)
    }
}

/// Workers may add times and modes to a folder's encoding, which would change its name.
fn canonical(
    store: &Store,
    tree: TreeId,
    depth: usize,
    done: &mut HashMap<TreeId, TreeId>,
) -> Result<TreeId> {
    if let Some(&known) = done.get(&tree) {
        return Ok(known);
    }
    if depth > MAX_DEPTH {
        return Err(Error::failed(format!(
            "an output's folders nest deeper than the limit of {MAX_DEPTH}"
        )));
    }
    let mut directory = (*store.directory(tree)?).clone();
    for entry in directory.values_mut() {
        if let Entry::Dir(child) = entry {
            *child = canonical(store, *child, depth + 1, done)?;
        }
    }
    let ours = store.put_directory(&directory)?;
    done.insert(tree, ours);
    Ok(ours)
}
