//! Checks an output folder against everything in it that states a checksum.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::{Manifest, sums};
use crate::error::{Error, Result};
use crate::store::{Digest, Sha256};

/// The files that were checked. The error lists every one that is wrong.
pub fn verify(folder: &Path) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Err(Error::usage(format!(
            "{} is not a folder",
            folder.display()
        )));
    }
    let listed = sums::read(&folder.join(sums::FILE))?;
    let mut problems: Vec<String> = sums::archives(folder)?
        .into_iter()
        .filter(|name| !listed.contains_key(name))
        .map(|name| format!("{name} is not listed in {}", sums::FILE))
        .collect();

    // Each file, with who says which hash it has.
    let mut claims: BTreeMap<String, Vec<(String, Sha256)>> = BTreeMap::new();
    let mut claim = |name: String, witness: &str, sha256| {
        claims
            .entry(name)
            .or_default()
            .push((witness.to_owned(), sha256))
    };
    listed
        .into_iter()
        .for_each(|(name, sha256)| claim(name, sums::FILE, sha256));
    for witness in sums::names(folder)? {
        let beside = witness.trim_end_matches(|c| c != '/');
        if witness.ends_with(".sha256") {
            sums::read(&folder.join(&witness))?
                .into_iter()
                .for_each(|(name, sha256)| claim(format!("{beside}{name}"), &witness, sha256));
        } else if let Some(signed) = witness.strip_suffix(super::SIGNATURE) {
            // No sum covers a manifest, so only its signature shows that it is gone.
            if Manifest::is_named(signed) && !folder.join(signed).exists() {
                problems.push(format!("{signed} is missing"));
            }
        } else if Manifest::is_named(&witness) && beside.is_empty() {
            let manifest = Manifest::read(&folder.join(&witness))?;
            for file in manifest.artifacts.into_iter().chain(manifest.attachments) {
                if sums::stays_inside(&file.path) {
                    claim(file.path, &witness, file.sha256);
                } else {
                    problems.push(format!("{witness} names {}, outside the folder", file.path));
                }
            }
        }
    }

    problems.par_extend(claims.par_iter().filter_map(|(name, claims)| {
        match Digest::of_file(&folder.join(name)) {
            Err(_) if !folder.join(name).exists() => Some(format!("{name} is missing")),
            Err(error) => Some(error.message),
            Ok(found) => {
                let (witness, expected) = claims.iter().find(|claim| claim.1 != found.sha256)?;
                Some(format!(
                    "{name} has the SHA-256 {}, but {witness} says {expected}",
                    found.sha256
                ))
            }
        }
    }));
    if claims.is_empty() {
        problems.push(format!("{} lists no file", sums::FILE));
    }
    if !problems.is_empty() {
        return Err(
            Error::failed(format!("{} does not verify", folder.display()))
                .excerpt(problems.join("\n")),
        );
    }
    Ok(claims.into_keys().collect())
}
