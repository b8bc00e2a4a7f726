//! Writes a tree as a `.tar.xz` whose bytes depend on the tree alone.

use liblzma::stream::{Check, MtStreamBuilder};
use liblzma::write::XzEncoder;

use crate::error::{Context, Error, Result};
use crate::fetch::archive;
use crate::store::{Digest, Store, TarWriter, TreeId};

const LEVEL: u32 = 6;
/// What `xz -6 -T0` uses. At a fixed block size, the number of threads does not change the bytes.
const BLOCK_SIZE: u64 = 24 << 20;

/// Stores the tarball of `tree`, under the one top folder `top`.
pub fn write(store: &Store, tree: TreeId, top: &str, threads: usize) -> Result<Digest> {
    let threads = u32::try_from(threads.clamp(1, 64))?;
    let stream = MtStreamBuilder::new()
        .preset(LEVEL)
        .block_size(BLOCK_SIZE)
        .check(Check::Crc64)
        .threads(threads)
        .encoder()?;
    store.put_with(false, |out| {
        let mut tar = TarWriter::new(store, XzEncoder::new_stream(out, stream));
        tar.tree(top, tree)?;
        tar.finish()?.finish()?;
        Ok(())
    })
}

/// The content of a tarball's top folder. Errors call it `name`.
pub fn read(store: &Store, tarball: Digest, name: &str) -> Result<TreeId> {
    let tree = archive::unpack(store, tarball).context(|| name)?;
    archive::without_top_folder(
        store,
        tree.ok_or_else(|| Error::usage(format!("{name} is not an archive")))?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Entry, TreeBuilder};

    /// Other bytes here mean that no earlier release can be rebuilt bit for bit.
    #[test]
    fn the_bytes_are_pinned_for_any_number_of_threads() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path()).unwrap();
        let mut tree = TreeBuilder::new(&store);
        tree.file("bin/tool", vec![7; BLOCK_SIZE as usize + 1], true)
            .unwrap();
        tree.file(&format!("share/{}", "long é ".repeat(30)), "text", false)
            .unwrap();
        tree.insert("tool", Entry::Link("bin/tool".into())).unwrap();
        let tree = tree.finish().unwrap();
        let digest = write(&store, tree, "top", 1).unwrap();
        assert_eq!(write(&store, tree, "top", 3).unwrap(), digest);
        insta::assert_snapshot!(digest.sha256, @"513f26e9c536ddf4fbdd9d484e046504fe1e11bf129bc1b5f36b446ff292562f");
    }
}
