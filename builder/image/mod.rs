//! Makes the root file system that steps run in, from Debian's packages,
//! without root, a daemon or a registry.

mod alternatives;
mod assemble;
mod definition;

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::{Context, Result};
use crate::fetch::Fetcher;
use crate::fetch::debian::ARCHITECTURE;
use crate::recipe::{Image, Package};
use crate::store::{Sha256, TreeId};
use definition::Definition;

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
    let selection = Definition::read(image, folder)?.selection;
    Ok(Some(
        selection
            .packages
            .into_iter()
            .chain(selection.bare)
            .collect(),
    ))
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
    let selection = &definition.selection;
    let key = format!(
        "debian {} {ARCHITECTURE} {}",
        selection.release,
        Sha256::of_json(selection)?.short()
    );
    let tree = fetcher
        .lock
        .pin("image", &key, || fetcher.debian.resolve(selection))
        .and_then(|pin| assemble::assemble(fetcher, &definition, &pin.files))
        .context(|| format!("image {}", definition.name))?;
    let folders = definition
        .layout
        .path
        .iter()
        .map(|folder| format!("/{folder}:"));
    let mut env = BTreeMap::from([("PATH".to_owned(), folders.collect::<String>() + SYSTEM_PATH)]);
    env.extend(definition.env);
    Ok(Rootfs {
        tree: Some(tree),
        env,
    })
}
