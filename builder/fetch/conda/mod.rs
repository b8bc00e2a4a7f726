//! `conda` sources: a package and its run dependencies, laid out as an environment.
//! micromamba chooses the packages for a pin; downloading and installing need only the pin.

mod install;
mod micromamba;

use std::sync::OnceLock;

use super::times::Times;
use super::{Fetched, Fetcher, Pin, vendored};
use crate::error::{Context, Error, Result};
use crate::progress::Activity;
use crate::recipe::CondaSpec;
use crate::store::{Digest, Store};
use crate::threads::side_by_side;

/// conda's name for this machine's platform.
const PLATFORM: &str = match (cfg!(target_os = "macos"), cfg!(target_arch = "aarch64")) {
    _ if cfg!(windows) => "win-64",
    (true, true) => "osx-arm64",
    (true, false) => "osx-64",
    (false, true) => "linux-aarch64",
    (false, false) => "linux-64",
};

/// The environment of `spec`. Files that hold their own location are made to hold `prefix`.
pub fn environment(
    fetcher: &Fetcher<'_>,
    owner: &str,
    spec: &CondaSpec,
    prefix: &str,
) -> Result<Fetched> {
    let (store, pin) = (fetcher.store, pinned(fetcher, owner, spec)?);
    let tree = store.memo(&("conda", 1, &pin.files, prefix), || {
        let activity = Activity::start(format_args!("fetch conda's {spec}"));
        let packages = read_each(fetcher, owner, &pin, install::Package::unpack)?;
        let tree = install::link(store, &packages, prefix)?;
        activity.finish("done");
        Ok(tree)
    })?;
    Ok(Fetched {
        tree,
        revision: pin.version,
    })
}

/// Of the files of `spec`'s environment.
pub(super) fn times(fetcher: &Fetcher<'_>, owner: &str, spec: &CondaSpec) -> Result<Times> {
    let pin = pinned(fetcher, owner, spec)?;
    let packages = read_each(fetcher, owner, &pin, install::times)?;
    Ok(packages.into_iter().flatten().collect())
}

fn channel<'a>(fetcher: &Fetcher<'a>) -> &'a str {
    (fetcher.settings.conda.channel.as_deref()).unwrap_or("conda-forge")
}

pub(super) fn pinned(fetcher: &Fetcher<'_>, owner: &str, spec: &CondaSpec) -> Result<Pin> {
    let Fetcher { store, lock, .. } = *fetcher;
    let pin = lock.pin(owner, &format!("conda {spec} {PLATFORM}"), || {
        micromamba::solve(store, channel(fetcher), PLATFORM, spec)
    })?;
    lock.required(owner, pin.files.first_key_value())?;
    Ok(pin)
}

/// Calls `read` on the download of each package of `pin`.
fn read_each<T: Send>(
    fetcher: &Fetcher<'_>,
    owner: &str,
    pin: &Pin,
    read: fn(&Store, Digest) -> Result<T>,
) -> Result<Vec<T>> {
    // Asked for late, so that packages from the store or a vendor folder need no client.
    let address = OnceLock::new();
    let files: Vec<_> = pin.files.iter().collect();
    side_by_side(&files, |&(place, &sha256)| {
        let download = || {
            let address = address.get_or_init(|| micromamba::address(channel(fetcher)));
            let url = format!("{}/{place}", address.as_ref().map_err(Error::clone)?);
            (fetcher.download(&url, Some(sha256))).map_err(|error| {
                let update = format!("`builder lock RECIPE --update {owner}` moves the pin on");
                error.help(update).help(vendored::WAY_OUT)
            })
        };
        let archive = fetcher.store.find(sha256).map_or_else(download, Ok)?;
        read(fetcher.store, archive).context(|| place)
    })
}
