//! Reads what the product is measured against when `builder` did not build it: the tree that
//! `--against` names, or the input of `compare.against`. Its files keep their times where they have any.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::bench::installed;
use crate::error::{Context, Error, Result};
use crate::fetch::times::{self, Times};
use crate::fetch::{Fetcher, archive};
use crate::recipe::{Name, Origin, Recipe, Target};
use crate::store::{Digest, Store, TreeId};

/// Four times a Rust toolchain with its documentation. It stops `--against /` early.
const MOST_ENTRIES: usize = 250_000;

/// From a directory, or from an archive of one.
pub fn read(store: &Store, path: &Path) -> Result<TreeId> {
    let wrong =
        |why: &dyn std::fmt::Display| Error::usage(format!("--against {}: {why}", path.display()));
    if path.metadata().map_err(|error| wrong(&error))?.is_dir() {
        if ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .build()
            .nth(MOST_ENTRIES)
            .is_some()
        {
            return Err(wrong(&format_args!(
                "it has more than the limit of {MOST_ENTRIES} files"
            ))
            .help("copy the toolchain's own files into a directory"));
        }
        let tree = store.ingest(path)?;
        return prefix(store, tree, times_on_disk(store, tree, path)?);
    }
    let digest = store
        .put_reader(File::open(path).at(path)?, false)
        .at(path)?;
    let tree = archive::unpack(store, digest).at(path)?.ok_or_else(|| {
        wrong(&"it is neither a directory nor an archive")
            .help("name the directory that holds `bin`")
    })?;
    let tree = match store.lookup(tree, "bin")? {
        Some(_) => tree,
        None => archive::without_top_folder(store, tree)?,
    };
    unpacked_from(store, digest, tree, "")
}

/// The tree of `compare.against`, given the fetched `inputs`.
pub(super) fn input(
    fetcher: &Fetcher,
    recipe: &Recipe,
    target: &Target,
    inputs: &BTreeMap<Name, TreeId>,
) -> Result<Option<TreeId>> {
    let (store, spec) = (fetcher.store, &target.spec);
    let name = (spec.compare.against.as_ref()).filter(|_| !spec.benchmark.is_empty());
    let found = name.and_then(|name| Some((name, spec.inputs.get(name)?, *inputs.get(name)?)));
    let Some((name, source, tree)) = found else {
        return Ok(None);
    };
    let subdir = source.subdir.as_deref().unwrap_or("");
    match (&source.origin, fetcher.download_of(name, source)?) {
        (_, Some(archive)) => unpacked_from(store, archive, tree, subdir),
        (Origin::Path(path), _) => {
            let directory = recipe.folder.join(path).join(subdir);
            prefix(store, tree, times_on_disk(store, tree, &directory)?)
        }
        (origin, _) => {
            let downloads = times::downloads(fetcher, name, origin)?;
            store.quick_memo(&("installed package", 2, downloads, tree, subdir), || {
                let all = times::in_package(fetcher, name, origin)?;
                prefix(store, tree, inside(&all, subdir))
            })
        }
    }
    .map(Some)
}

/// `tree` is the `subdir` of `archive`, counted from its top or from its only directory.
fn unpacked_from(store: &Store, archive: Digest, tree: TreeId, subdir: &str) -> Result<TreeId> {
    store.quick_memo(&("installed", 1, archive, tree, subdir), || {
        let all = times::in_tar(File::open(store.path(archive)?)?).unwrap_or_default();
        let top = all.keys().find_map(|path| Some(path.split_once('/')?.0));
        let paths = store.walk(tree)?;
        let readings = ["", top.unwrap_or("")].map(|top| inside(&all, &format!("{top}/{subdir}")));
        let fit = |times: &Times| {
            paths
                .iter()
                .filter(|(path, _)| times.contains_key(path))
                .count()
        };
        prefix(
            store,
            tree,
            readings.into_iter().max_by_key(fit).unwrap_or_default(),
        )
    })
}

/// A distribution's package has its prefix under `usr`.
fn prefix(store: &Store, tree: TreeId, times: Times) -> Result<TreeId> {
    let is_package =
        store.resolve(tree, "bin")?.is_none() && store.subtree(tree, "usr/bin")?.is_some();
    match store.subtree(tree, "usr")?.filter(|_| is_package) {
        Some(usr) => installed::mark(store, usr, &inside(&times, "usr")),
        None => installed::mark(store, tree, &times),
    }
}

fn inside(times: &Times, directory: &str) -> Times {
    let names = directory
        .split('/')
        .filter(|name| !matches!(*name, "" | "."));
    let start: String = names.map(|name| format!("{name}/")).collect();
    (times.iter())
        .filter_map(|(path, &time)| Some((path.strip_prefix(&start)?.to_owned(), time)))
        .collect()
}

fn times_on_disk(store: &Store, tree: TreeId, directory: &Path) -> Result<Times> {
    let time = |path: String| {
        let modified = fs::symlink_metadata(directory.join(&path)).and_then(|file| file.modified());
        Some((path, modified.ok()?.duration_since(UNIX_EPOCH).ok()?))
    };
    let paths = store.walk(tree)?.into_iter().map(|(path, _)| path);
    Ok(paths.filter_map(time).collect())
}
