//! Applies a patch file to a tree with `git apply`, which knows renames, modes and binary hunks.
//! Only the files that the patch names are laid out, so the size of the tree does not matter.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::git::Git;
use crate::error::{Error, Result};
use crate::store::{Entry, Sha256, Store, TreeBuilder, TreeId};

const MAX_BYTES: u64 = 256 << 20;

pub(super) fn apply(store: &Store, tree: TreeId, file: &Path) -> Result<TreeId> {
    let unreadable = |error| Error::usage(format!("patch {}: {error}", file.display()));
    if fs::metadata(file).map_err(unreadable)?.len() > MAX_BYTES {
        return Err(Error::usage(format!(
            "patch {}: the file is larger than the limit of {} MiB",
            file.display(),
            MAX_BYTES >> 20
        )));
    }
    let bytes = fs::read(file).map_err(unreadable)?;
    if matches!(bytes.as_slice(), [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(
            Error::usage(format!("patch {}: the file is UTF-16", file.display()))
                .help("save it as UTF-8, or write it with `git diff --output=FILE`"),
        );
    }
    let patch = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    store.quick_memo(&("patch", 1, tree, Sha256::of(patch)), || {
        let result = match with_unix_line_ends(patch) {
            Some(plain) => attempt(store, tree, &plain).or_else(|_| attempt(store, tree, patch)),
            None => attempt(store, tree, patch),
        };
        result.map_err(|error| {
            error
                .within(format_args!("patch {} does not apply", file.display()))
                .help("its paths start at the source's root, after `subdir`, and lose one folder as with `patch -p1`")
        })
    })
}

/// A patch whose own headers end in CRLF went through an editor or a checkout that added them.
fn with_unix_line_ends(patch: &[u8]) -> Option<Vec<u8>> {
    let lines = || patch.split_inclusive(|&byte| byte == b'\n');
    let converted = lines().any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r\n"));
    converted.then(|| {
        let plain = lines().flat_map(|line| match line.strip_suffix(b"\r\n") {
            Some(text) => [text, b"\n"],
            None => [line, b""],
        });
        plain.flatten().copied().collect()
    })
}

fn attempt(store: &Store, tree: TreeId, patch: &[u8]) -> Result<TreeId> {
    let workspace = store.workspace()?;
    let folder = workspace.path().join("tree");
    let git = |flags: &[&str]| {
        Git::outside_any_repository(&folder)
            .args(["apply", "-p1", "--whitespace=nowarn"])
            .args(flags)
            .input(patch)
    };
    fs::create_dir(&folder)?;
    // Read backwards, a patch also names the files that it renames or copies from.
    let listed = [git(&["--numstat", "-z"])?, git(&["--numstat", "-z", "-R"])?].concat();
    let listed = String::from_utf8_lossy(&listed);
    let paths: BTreeSet<&str> = listed
        .split('\0')
        .filter_map(|line| line.splitn(3, '\t').nth(2))
        .collect();

    let (mut named, mut rest) = (TreeBuilder::new(store), TreeBuilder::from_tree(store, tree));
    for path in paths {
        match store.lookup(tree, path)? {
            None | Some(Entry::Dir(_)) => {}
            Some(entry) => {
                named.insert(path, entry)?;
                rest.remove(path)?;
            }
        }
    }
    store.copy_tree(named.finish()?, &folder)?;
    git(&[])?;
    for (path, entry) in store.walk(store.absorb(&folder)?)? {
        if !matches!(entry, Entry::Dir(_)) {
            rest.insert(&path, entry)?;
        }
    }
    rest.finish()
}
