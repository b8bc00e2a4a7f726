//! What a rustc tree needs to build offline: its crates, the stage 0 that it pins, and LLVM's headers.

use std::collections::HashMap;

use crate::error::{Context, Error, Result};
use crate::fetch::rustup::llvm_major;
use crate::fetch::{Fetcher, archive, conda, crates};
use crate::image::TOOLCHAIN_PINS;
use crate::recipe::{Component, RustcBuild, Triple};
use crate::store::{Entry, Sha256, Store, TreeBuilder, TreeId};
use crate::threads::side_by_side;

/// The crates of every workspace that these components are built from. A release tarball has its own.
pub fn crates(store: &Store, source: TreeId, build: &RustcBuild) -> Result<TreeId> {
    if store.subtree(source, "vendor")?.is_some() {
        return TreeBuilder::new(store).finish();
    }
    // The proc-macro server, which ships with rustc, lives in rust-analyzer's workspace.
    let mut locks = vec![
        "Cargo.lock",
        "library/Cargo.lock",
        "src/bootstrap/Cargo.lock",
        "src/tools/rust-analyzer/Cargo.lock",
    ];
    // Whatever the components, so that choosing others does not build the compiler again.
    const CARGO: &str = "src/tools/cargo/Cargo.lock";
    if store.lookup(source, CARGO)?.is_some() {
        locks.push(CARGO);
    } else if build.components().contains(&Component::Cargo) {
        return Err(Error::failed("the source has no src/tools/cargo")
            .help("run `git submodule update --init src/tools/cargo` in it, or leave `cargo` out of `build.rustc.components`"));
    }
    crates::vendor(store, source, &locks)
}

/// The source of jemalloc among the crates under `vendor` of these trees. Distributions cut it out.
pub fn jemalloc(store: &Store, trees: [TreeId; 2]) -> Result<Option<TreeId>> {
    let mut found = None;
    for tree in trees {
        let Some(vendor) = store.subtree(tree, "vendor")? else {
            continue;
        };
        let crates = store.directory(vendor)?;
        for name in crates.keys() {
            if name.starts_with("tikv-jemalloc-sys")
                && store
                    .lookup(vendor, &format!("{name}/jemalloc/src"))?
                    .is_some()
            {
                found = store.subtree(vendor, name)?;
            }
        }
    }
    Ok(found)
}

/// What a compiler is built against to use the libLLVM of `library`, if the image has Debian's headers
/// for other versions only: conda-forge's headers and `llvm-config`, which lead to that library.
pub fn headers(fetcher: &Fetcher, library: TreeId, image: TreeId) -> Result<Option<TreeId>> {
    let store = fetcher.store;
    let (Some(major), Some(include)) = (
        llvm_major(store, library)?,
        store.subtree(image, "usr/include")?,
    ) else {
        return Ok(None);
    };
    let names = store.directory(include)?;
    let majors = Vec::from_iter(names.keys().filter_map(|it| it.strip_prefix("llvm-c-")));
    if majors.is_empty() || majors.contains(&&*major.to_string()) {
        return Ok(None);
    }
    let spec = format!("llvmdev={major}")
        .try_into()
        .map_err(Error::failed)?;
    let found = conda::environment(fetcher, TOOLCHAIN_PINS, &spec, "/builder/llvm");
    let found = found.context(|| format!("the image has no headers of LLVM {major}"))?;
    let mut all = TreeBuilder::from_tree(store, found.tree);
    // The large one: its neighbours are links and linker scripts.
    let files = store.files(store.subtree(library, "lib")?.unwrap_or(library))?;
    let own = files
        .into_iter()
        .filter(|(name, _)| name.starts_with("libLLVM"));
    if let Some((name, _)) = own.max_by_key(|(_, digest)| digest.size)
        && let Some(file) = store.lookup(library, &format!("lib/{name}"))?
    {
        all.insert(
            &format!("lib/libLLVM-{major}.so"),
            Entry::Link(name.clone()),
        )?;
        all.insert(&format!("lib/{name}"), file)?;
    }
    all.insert(
        "bin/FileCheck",
        Entry::Link("../libexec/llvm/FileCheck".to_owned()),
    )?;
    all.finish().map(Some)
}

/// The components that `src/stage0` pins, unpacked into one folder each.
pub fn pinned_stage0(fetcher: &Fetcher, source: TreeId, host: Triple) -> Result<TreeId> {
    let store = fetcher.store;
    let text = store.read_text(source, "src/stage0")?.unwrap_or_default();
    let mirror = crate::fetch::rustup::named_server(fetcher.settings);
    let downloads = downloads(&text, host, mirror.as_deref()).context(|| "src/stage0")?;
    let trees = side_by_side(&downloads, |(url, sha256)| {
        let tarball = fetcher.download(url, Some(*sha256)).map_err(|error| {
            error.help("RUSTUP_DIST_SERVER, or `rust.server` in the settings, names the server that stage 0 comes from")
        })?;
        let tree = archive::unpack(store, tarball)?
            .ok_or_else(|| Error::failed(format!("{url} is no archive")))?;
        archive::without_top_folder(store, tree)
    })?;
    let mut all = TreeBuilder::new(store);
    for (name, tree) in STAGE0.into_iter().zip(trees) {
        all.insert(name, Entry::Dir(tree))?;
    }
    all.finish()
}

const STAGE0: [&str; 3] = ["rustc", "rust-std", "cargo"];

fn downloads(stage0: &str, host: Triple, mirror: Option<&str>) -> Result<Vec<(String, Sha256)>> {
    let pins: HashMap<&str, &str> = stage0
        .lines()
        .filter_map(|line| line.trim().split_once('='))
        .collect();
    let pin = |key: &str| {
        pins.get(key)
            .copied()
            .ok_or_else(|| Error::failed(format!("it has no line for `{key}`")))
    };
    let server = mirror
        .map_or_else(|| pin("dist_server"), Ok)?
        .trim_end_matches('/');
    let download = |name| {
        let path = format!(
            "dist/{}/{name}-{}-{host}.tar.xz",
            pin("compiler_date")?,
            pin("compiler_version")?
        );
        Ok((format!("{server}/{path}"), pin(&path)?.parse()?))
    };
    STAGE0.into_iter().map(download).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stage0_comes_from_the_mirror_with_the_trees_hashes() {
        let host: Triple = "aarch64-apple-darwin".parse().unwrap();
        let mut text = "dist_server=https://rust.example\r\ncompiler_date=2026-04-16\r\ncompiler_version=beta\r\n".to_owned();
        let path = |name| format!("dist/2026-04-16/{name}-beta-{host}.tar.xz");
        assert!(
            downloads(&text, host, None)
                .unwrap_err()
                .message
                .contains(&path("rustc"))
        );
        text.extend(STAGE0.map(|name| format!("{}={}\r\n", path(name), Sha256::of(name))));
        for (mirror, server) in [
            (None, "https://rust.example"),
            (Some("file:///mirror/"), "file:///mirror"),
        ] {
            let expected =
                STAGE0.map(|name| (format!("{server}/{}", path(name)), Sha256::of(name)));
            assert_eq!(downloads(&text, host, mirror).unwrap(), expected);
        }
    }
}
