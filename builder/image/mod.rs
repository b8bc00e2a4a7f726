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

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Context, Result};
use crate::fetch::Fetcher;
use crate::fetch::debian::ARCHITECTURE;
use crate::recipe::{Image, Package};
use crate::store::{Sha256, TreeId};
use definition::Definition;
pub use export::export;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/usr/sbin";

#[derive(Debug, Clone)]
pub struct Rootfs {
    /// `None` for this machine's own tools.
    pub tree: Option<TreeId>,
    /// What every step gets, `PATH` included.
    pub env: BTreeMap<String, String>,
}

/// Reads an image's definitions, which start at `folder`. Nothing is downloaded.
pub fn check(image: &Image, folder: &Path) -> Result<()> {
    if !image.is_host() {
        Definition::read(image, folder)?;
    }
    Ok(())
}

/// The packages that an image asks for by name, if it is made of packages.
pub fn packages(image: &Image, folder: &Path) -> Result<Option<Vec<Package>>> {
    if image.is_host() {
        return Ok(None);
    }
    let Definition {
        selection, foreign, ..
    } = Definition::read(image, folder)?;
    let packages = selection.packages.into_iter().chain(selection.bare);
    Ok(foreign.is_none().then(|| packages.collect()))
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
    let selection = &definition.selection;
    let key = format!(
        "debian {} {ARCHITECTURE} {}",
        selection.release,
        Sha256::of_json(selection)?.short()
    );
    let pin = fetcher
        .lock
        .pin("image", &key, || fetcher.debian.resolve(selection))?;
    Ok(Rootfs {
        tree: Some(assemble::assemble(fetcher, definition, &pin.files)?),
        env: BTreeMap::new(),
    })
}
