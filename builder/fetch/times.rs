//! The modification times that archives and packages give their files. Stored trees have none.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use super::{Fetcher, archive, conda};
use crate::error::Result;
use crate::recipe::Origin;
use crate::store::Sha256;

/// Modification times since 1970, by path.
pub type Times = BTreeMap<String, Duration>;

/// An error for a zip archive, whose times have no zone and so match no cache.
pub fn in_tar(tarball: impl Read) -> Result<Times> {
    let mut times = Times::new();
    for member in tar::Archive::new(archive::decompress(tarball)?).entries()? {
        let member = member?;
        let name = member.path()?.to_string_lossy().into_owned();
        let name = name.trim_start_matches("./").trim_end_matches('/');
        times.insert(
            name.to_owned(),
            Duration::from_secs(member.header().mtime()?),
        );
    }
    Ok(times)
}

/// The hashes of the downloads that `in_package` reads.
pub fn downloads(fetcher: &Fetcher<'_>, name: &str, origin: &Origin) -> Result<Vec<Sha256>> {
    let pin = match origin {
        Origin::Conda(spec) => conda::pinned(fetcher, name, spec)?,
        Origin::Deb { .. } => fetcher.debian.pin_of(name, origin)?,
        _ => return Ok(Vec::new()),
    };
    Ok(pin.files.into_values().collect())
}

/// As a package manager installs the source called `name` in the lock. Empty unless it is a package.
pub fn in_package(fetcher: &Fetcher<'_>, name: &str, origin: &Origin) -> Result<Times> {
    match origin {
        Origin::Conda(spec) => conda::times(fetcher, name, spec),
        Origin::Deb { .. } => fetcher.debian.times(name, origin),
        _ => Ok(Times::new()),
    }
}
