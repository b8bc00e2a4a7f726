//! Makes the root file system that steps run in, from Debian's packages,
//! an OCI image or a Nix flake. None of them needs root or a container engine.

mod alternatives;
mod assemble;
mod definition;
mod export;
mod foreign;
mod nar;
mod nix;
mod oci;
mod rootfs;
mod rust;
mod target;

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Context, Result};
use crate::fetch::Fetcher;
use crate::fetch::debian::{Selection, Wanted};
use crate::recipe::{Image, Package};
use definition::Definition;
#[cfg(test)]
pub use definition::bundled_names;
pub use export::export;
pub use rootfs::Rootfs;
use rootfs::SYSTEM_PATH;
pub use rust::{Rust, TOOLCHAIN_PINS, llvm_of_image, stage0};
pub use target::of;

/// Reads an image's definitions, which start at `folder`. Nothing is downloaded.
pub fn check(image: &Image, folder: &Path) -> Result<()> {
    if !image.is_host() {
        Definition::read(image, folder)?;
    }
    Ok(())
}

/// The variables that an image's definitions set. Nothing is downloaded.
pub fn variables(image: &Image, folder: &Path) -> Result<BTreeMap<String, String>> {
    match image.is_host() {
        true => Ok(BTreeMap::new()),
        false => Ok(Definition::read(image, folder)?.env),
    }
}

/// What an image takes from Debian, if it is made of packages.
pub fn selection(image: &Image, folder: &Path) -> Result<Option<Selection>> {
    if image.is_host() {
        return Ok(None);
    }
    let definition = Definition::read(image, folder)?;
    Ok(definition.foreign.is_none().then_some(definition.selection))
}

/// The packages that an image asks for by name, if it is made of packages.
pub fn packages(image: &Image, folder: &Path) -> Result<Option<Vec<Package>>> {
    let named = |selection: Selection| {
        selection
            .packages
            .into_iter()
            .chain(selection.bare)
            .collect()
    };
    Ok(selection(image, folder)?.map(named))
}

pub fn prepare(image: &Image, folder: &Path, fetcher: &Fetcher<'_>) -> Result<Rootfs> {
    if image.is_host() {
        let path = std::env::var("PATH").unwrap_or_else(|_| format!("{SYSTEM_PATH}:/bin"));
        return Ok(Rootfs {
            tree: None,
            env: BTreeMap::from([("PATH".to_owned(), path)]),
        });
    }
    let definition = Definition::read(image, folder)?;
    let made = match &definition.foreign {
        Some(foreign) => foreign.prepare(&definition.layout, fetcher),
        None => from_packages(&definition, fetcher),
    };
    let mut rootfs = made.context(|| format!("image {}", definition.name))?;
    let first = definition
        .layout
        .path
        .iter()
        .map(|folder| format!("/{folder}:"));
    let path = rootfs
        .env
        .entry("PATH".to_owned())
        .or_insert_with(|| SYSTEM_PATH.to_owned());
    path.insert_str(0, &first.collect::<String>());
    rootfs.env.extend(definition.env);
    Ok(rootfs)
}

fn from_packages(definition: &Definition, fetcher: &Fetcher<'_>) -> Result<Rootfs> {
    let Definition {
        name,
        selection,
        layout,
        ..
    } = definition;
    let assemble = |pin: &_| assemble::assemble(fetcher, name, layout, pin);
    let tree = (fetcher.debian).with_pin("image", Wanted::Image(selection), assemble)?;
    Ok(Rootfs {
        tree: Some(tree),
        env: BTreeMap::new(),
    })
}
