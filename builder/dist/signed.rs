//! The signatures of an output folder: one `.minisig` beside each file that users rely on.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use super::keys::{self, PublicKey, SecretKey, Signature};
use super::{Manifest, sums};
use crate::error::{Context, Error, Result};
use crate::store::files;

pub const ENDING: &str = ".minisig";

/// The checksum list, the manifests, and every file that they or a `.sha256` vouch for.
fn signable(folder: &Path) -> Result<Vec<String>> {
    let mut names = super::verify(folder)?;
    names.push(sums::FILE.to_owned());
    names.extend(Manifest::all(folder)?.into_keys());
    Ok(names)
}

/// Signs a folder that verifies, and gives the files that it signed.
pub fn sign(folder: &Path, key: &SecretKey) -> Result<Vec<String>> {
    let names = signable(folder)?;
    names.par_iter().try_for_each(|name| {
        let file = folder.join(name);
        let signature = key.sign(File::open(&file).at(&file)?, &comment(name))?;
        files::write_atomically(&folder.join(format!("{name}{ENDING}")), &signature)
    })?;
    Ok(names)
}

/// What a signature says of its file, as `minisign` words it.
pub fn comment(path: &str) -> String {
    format!("file:{}\thashed", path.rsplit('/').next().unwrap_or(path))
}

/// Checks the sums, and that a `trusted` key signed each file.
pub fn verify(folder: &Path, trusted: &[PublicKey]) -> Result<Vec<String>> {
    let names = signable(folder)?;
    let check = |name: &str| -> Result<()> {
        let mut bytes = Vec::new();
        File::open(folder.join(format!("{name}{ENDING}")))
            .and_then(|file| file.take(keys::MAX_BYTES).read_to_end(&mut bytes))
            .context(|| format!("its signature {name}{ENDING} cannot be read"))?;
        Signature::parse(&bytes)?.check(trusted, File::open(folder.join(name))?)
    };
    let problems: Vec<String> = names
        .par_iter()
        .filter_map(|name| Some(check(name).context(|| name).err()?.message))
        .collect();
    if problems.is_empty() {
        return Ok(names);
    }
    Err(Error::failed(format!("{} does not verify", folder.display())).excerpt(problems.join("\n")))
}

/// Removes the signatures whose files were replaced or removed after them.
pub(super) fn drop_outdated(folder: &Path) -> Result<()> {
    let changed = |name: &str| fs::metadata(folder.join(name)).and_then(|file| file.modified());
    for name in sums::names(folder)? {
        if let Some(signed) = name.strip_suffix(ENDING)
            && !matches!((changed(signed), changed(&name)), (Ok(file), Ok(signature)) if file <= signature)
        {
            fs::remove_file(folder.join(&name)).at(&folder.join(&name))?;
        }
    }
    Ok(())
}
