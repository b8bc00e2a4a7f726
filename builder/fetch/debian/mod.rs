//! Debian's archive as a source of packages. Resolving reads signed indexes and gives a pin;
//! downloading needs only the pin, and any mirror or the snapshot archive.

mod apt;
pub mod bundled;
mod control;
pub mod deb;
mod download;
mod index;
mod keyring;
mod mirror;
mod release;
mod solve;
mod version;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

pub use solve::Selection;

use super::lock::PinTime;
use super::times::Times;
use super::web::Web;
use super::{Fetched, Lock, Pin, Scope, archive};
use crate::error::{Context, Error, Result};
use crate::progress::Activity;
use crate::recipe::{Origin, Package};
use crate::settings::Settings;
use crate::store::{Entry, Sha256, Store, TreeBuilder, TreeId};
use crate::threads::side_by_side;
use index::Index;
use mirror::Mirrors;

/// The release of `debian` and `deb` sources, and of images that name no other.
pub const RELEASE: &str = "bookworm";

/// This machine's architecture, as Debian calls it.
pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// Whether a mirror is known, and which keys verify it.
pub fn check(settings: &Settings) -> Result<String> {
    Mirrors::find(settings)?;
    let keyring = keyring::Keyring::find(settings)?;
    Ok(format!(
        "a mirror is known, and is verified with {}",
        keyring.name
    ))
}

/// What one pin stands for.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Packages with all that they depend on.
    Image(&'a Selection),
    Binary {
        package: &'a Package,
        release: &'a str,
    },
    Upstream {
        name: &'a str,
        release: &'a str,
    },
}

impl<'a> Wanted<'a> {
    /// `None` for a source that is not Debian's.
    pub fn of(origin: &'a Origin) -> Option<Self> {
        match origin {
            Origin::Debian { name, release } => Some(Self::Upstream {
                name,
                release: release.as_deref().unwrap_or(RELEASE),
            }),
            Origin::Deb { package, release } => Some(Self::Binary {
                package,
                release: release.as_deref().unwrap_or(RELEASE),
            }),
            _ => None,
        }
    }

    /// Its key in a lock. That of a source names the release only if it is not the default.
    pub fn key(self) -> Result<String> {
        let (source, release) = match self {
            Self::Image(selection) => {
                let hash = Sha256::of_json(selection)?.short();
                return Ok(format!(
                    "debian {} {ARCHITECTURE} {hash}",
                    selection.release
                ));
            }
            Self::Binary { package, release } => {
                let architecture = package.architecture().unwrap_or(ARCHITECTURE);
                (format!("deb {}:{architecture}", package.name()), release)
            }
            Self::Upstream { name, release } => (format!("debian {name}"), release),
        };
        Ok(match release {
            RELEASE => source,
            _ => format!("{source} {release}"),
        })
    }
}

pub struct Debian<'a> {
    store: &'a Store,
    settings: &'a Settings,
    lock: &'a Lock,
    /// Looked for late, so that a machine with all it needs in the store needs no mirror.
    mirrors: OnceLock<Result<Mirrors>>,
    web: Web<'a>,
}

impl<'a> Debian<'a> {
    pub(super) fn new(store: &'a Store, settings: &'a Settings, lock: &'a Lock) -> Self {
        Self {
            store,
            settings,
            lock,
            mirrors: OnceLock::new(),
            web: Web::new(store, settings),
        }
    }

    /// Pins the newest versions that the mirror has.
    pub fn resolve(&self, wanted: Wanted<'_>) -> Result<Pin> {
        let binaries = |release, architecture: &str| {
            Index::load(self, release, &format!("binary-{architecture}/Packages"))
        };
        let (pin, date) = match wanted {
            Wanted::Image(selection) => {
                let mut indexes = BTreeMap::new();
                for architecture in selection.architectures() {
                    indexes.insert(architecture, binaries(&selection.release, architecture)?);
                }
                let files = solve::solve(selection, &indexes)?;
                let date = indexes.values().filter_map(|index| index.date).max();
                (
                    Pin {
                        files,
                        ..Pin::default()
                    },
                    date,
                )
            }
            Wanted::Binary { package, release } => {
                let index = binaries(release, package.architecture().unwrap_or(ARCHITECTURE))?;
                (index.catalog().newest(package.name())?.pin(), index.date)
            }
            Wanted::Upstream { name, release } => {
                let index = Index::load(self, release, "source/Sources")?;
                let mut pin = index.catalog().newest(name)?.pin();
                pin.files
                    .retain(|place, _| upstream_folder(place).is_some());
                (pin, index.date)
            }
        };
        // Debian signs its security index anew every week. A mirror with an older one shows the
        // archive as it was then, with files that are gone by now.
        let is_stale = |date: &SystemTime| {
            date.elapsed()
                .is_ok_and(|age| age > Duration::from_hours(7 * 24))
        };
        let time = date.filter(is_stale).unwrap_or_else(SystemTime::now);
        Ok(Pin {
            time: Some(PinTime(time)),
            ..pin
        })
    }

    /// One binary package of `pin`, unpacked.
    pub fn package(&self, pin: &Pin, place: &str, sha256: Sha256) -> Result<deb::Deb> {
        let download = || self.download(place, sha256, pin.time);
        if self.store.is_vendoring() {
            download().context(|| file_name(place))?;
        }
        deb::Deb::unpack(self.store, sha256, download).context(|| file_name(place))
    }

    /// A `deb` source, which is the files of one binary package, or a `debian` source.
    pub(super) fn source(&self, owner: &str, origin: &Origin, scope: &Scope) -> Result<Fetched> {
        let wanted = Wanted::of(origin).ok_or_else(|| Error::failed("it is not Debian's"))?;
        self.with_pin(owner, wanted, |pin| {
            let (place, &sha256) = self.lock.required(owner, pin.files.first_key_value())?;
            let tree = match wanted {
                Wanted::Upstream { name, .. } => self.upstream(owner, name, pin, scope)?,
                _ => self.package(pin, place, sha256)?.data,
            };
            Ok(Fetched {
                revision: pin.version.clone(),
                ..tree.into()
            })
        })
    }

    pub(super) fn pin_of(&self, owner: &str, origin: &Origin) -> Result<Pin> {
        let wanted = Wanted::of(origin).ok_or_else(|| Error::failed("it is not Debian's"))?;
        self.with_pin(owner, wanted, |pin| Ok(pin.clone()))
    }

    /// Of the files of a `deb` source.
    pub(super) fn times(&self, owner: &str, origin: &Origin) -> Result<Times> {
        let wanted = Wanted::of(origin).ok_or_else(|| Error::failed("it is not Debian's"))?;
        self.with_pin(owner, wanted, |pin| {
            let (place, &sha256) = self.lock.required(owner, pin.files.first_key_value())?;
            deb::times(self.store, self.download(place, sha256, pin.time)?)
        })
    }

    /// Upstream's tarballs, laid out as `dpkg-source` would before it patches.
    fn upstream(&self, owner: &str, name: &str, pin: &Pin, scope: &Scope) -> Result<TreeId> {
        let mut parts: Vec<(&str, &String, Sha256)> = (pin.files.iter())
            .filter_map(|(place, &sha256)| Some((upstream_folder(place)?, place, sha256)))
            .collect();
        parts.sort();
        self.lock.required(owner, parts.first())?;
        if self.store.is_vendoring() {
            side_by_side(&parts, |&(_, place, sha256)| {
                self.download(place, sha256, pin.time)
            })?;
        }
        let unpack = |&(folder, place, sha256): &(&str, &String, Sha256)| {
            let scope = if folder.is_empty() {
                scope
            } else {
                &Scope::ALL
            };
            let tarball = self.download(place, sha256, pin.time)?;
            let tree = archive::unpack_part(self.store, tarball, scope)?;
            let tree = tree.ok_or_else(|| Error::failed("it is no archive"))?;
            archive::without_top_folder(self.store, tree)
        };
        self.store
            .quick_memo(&("debian-source", 2, &parts, scope), || {
                let activity = Activity::start(format_args!("fetch Debian's source of {name}"));
                let trees =
                    side_by_side(&parts, |part| unpack(part).context(|| file_name(part.1)))?;
                let mut whole = TreeBuilder::new(self.store);
                for (&(folder, ..), tree) in parts.iter().zip(trees) {
                    match folder {
                        "" => whole.overlay("", tree)?,
                        _ => whole.insert(folder, Entry::Dir(tree))?,
                    }
                }
                activity.finish("done");
                whole.finish()
            })
    }

    fn mirrors(&self) -> Result<&Mirrors> {
        let found = self.mirrors.get_or_init(|| {
            let mirrors = Mirrors::find(self.settings)?;
            if let Some(proxy) = &mirrors.proxy {
                self.web.proxy.get_or_init(|| proxy.clone());
            }
            Ok(mirrors)
        });
        found.as_ref().map_err(Error::clone)
    }
}

fn file_name(place: &str) -> &str {
    place.rsplit('/').next().unwrap_or(place)
}

/// Where a file of a source package is unpacked, or `None` if it is not upstream's.
fn upstream_folder(place: &str) -> Option<&str> {
    let (stem, compression) = file_name(place).rsplit_once(".tar.")?;
    if compression.contains('.') || stem.ends_with(".debian") {
        return None;
    }
    Some(
        stem.rsplit_once(".orig-")
            .map_or("", |(_, component)| component),
    )
}

#[cfg(test)]
#[test]
fn only_upstream_tarballs_are_taken() {
    for (file, folder) in [
        ("s/pool/a_1.orig.tar.gz", Some("")),
        ("s/pool/a_1.orig-test-suite.tar.xz", Some("test-suite")),
        ("s/pool/native_1.tar.xz", Some("")),
        ("s/pool/a_1.orig.tar.gz.asc", None),
        ("s/pool/a_1-2.debian.tar.xz", None),
        ("s/pool/a_1-2.diff.gz", None),
        ("s/pool/a_1-2.dsc", None),
    ] {
        assert_eq!(upstream_folder(file), folder, "{file}");
    }
}
