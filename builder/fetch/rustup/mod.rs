//! Official Rust toolchains from a rustup server. A pin names the components of one release by
//! hash, so `stable` and `nightly` stay put, and a download needs only the pin and any server.

mod local;
mod manifest;
mod toolchain_file;

use std::collections::BTreeSet;

use super::{Fetched, Fetcher, Pin, archive, vendored};
use crate::error::{Context, Error, Result};
use crate::progress::Activity;
use crate::recipe::{Name, RustChannel, Triple, Version};
use crate::settings::Settings;
use crate::store::{Digest, Entry, Sha256, Store, TreeBuilder, TreeId};
use crate::threads::side_by_side;
pub use local::cargo_in;
use manifest::Manifest;
pub use toolchain_file::ToolchainFile;

const OFFICIAL_SERVER: &str = "https://static.rust-lang.org";

/// The component with `llvm-profdata`.
pub const LLVM_TOOLS: &str = "llvm-tools";

/// The component that holds a target's standard library.
pub fn std_of(target: impl std::fmt::Display) -> String {
    format!("rust-std-{target}")
}

/// The names that pins give to rustup's components and targets.
pub fn components(components: &[Name], targets: &[Name]) -> BTreeSet<String> {
    let named = components
        .iter()
        .map(|name| name.trim_end_matches("-preview").to_owned());
    named.chain(targets.iter().map(std_of)).collect()
}

/// What every toolchain has.
fn minimal() -> [String; 3] {
    ["rustc".to_owned(), "cargo".to_owned(), std_of(Triple::HOST)]
}

/// One pinned release of Rust.
pub struct Release<'a> {
    fetcher: &'a Fetcher<'a>,
    owner: &'a str,
    channel: &'a RustChannel,
    /// Its files are named `COMPONENT/PATH`, with the path from the top of the server.
    pin: Pin,
}

impl<'a> Release<'a> {
    /// Pins those of `extras` that the release has. The libraries of all of builder's targets and
    /// the LLVM tools are always pinned, so another target or PGO finds them in the same release.
    pub fn pinned(
        fetcher: &'a Fetcher<'a>,
        owner: &'a str,
        channel: &'a RustChannel,
        extras: &BTreeSet<String>,
    ) -> Result<Self> {
        let mut wanted: BTreeSet<String> = Triple::names().map(std_of).chain(minimal()).collect();
        wanted.insert(LLVM_TOOLS.to_owned());
        let more: String = extras
            .difference(&wanted)
            .map(|name| format!(" +{name}"))
            .collect();
        wanted.extend(extras.iter().cloned());
        let key = format!("rust {channel} {}{more}", Triple::HOST);
        let pin = fetcher.lock.pin(owner, &key, || {
            let manifest = Manifest::fetch(fetcher, &server(fetcher), channel);
            let pin = manifest
                .map_err(|error| error.help(server_advice(fetcher)))?
                .pin(channel, &wanted)?;
            match minimal().iter().find(|name| file_of(&pin, name).is_none()) {
                Some(name) => Err(Error::failed(format!(
                    "Rust {channel} has no `{name}` for {}",
                    Triple::HOST
                ))),
                None => Ok(pin),
            }
        })?;
        Ok(Self {
            fetcher,
            owner,
            channel,
            pin,
        })
    }

    /// Its version without a beta's or nightly's mark.
    pub fn number(&self) -> Option<Version> {
        self.pin.version.as_ref()?.split('-').next()?.parse().ok()
    }

    pub fn has(&self, component: &str) -> bool {
        file_of(&self.pin, component).is_some()
    }

    /// The minimal toolchain with `extras`.
    pub fn install(&self, extras: &BTreeSet<String>) -> Result<Fetched> {
        let names: BTreeSet<String> = extras.iter().cloned().chain(minimal()).collect();
        let files = names.iter().map(|name| {
            file_of(&self.pin, name).ok_or_else(|| {
                Error::failed(format!("Rust {} has no component `{name}`", self.channel)).help(format!(
                    "the server did not offer it when the release was pinned; `builder lock RECIPE --update {}` asks again",
                    self.owner
                ))
            })
        });
        let files: Vec<(&str, Sha256)> = files.collect::<Result<_>>()?;
        let (store, hashes) = (
            self.fetcher.store,
            Vec::from_iter(files.iter().map(|file| file.1)),
        );
        let tree = store.memo(&("rust", 1, hashes), || {
            let activity = Activity::start(format_args!("fetch Rust {}", self.channel));
            let mut toolchain = TreeBuilder::new(store);
            for part in side_by_side(&files, |&(path, sha256)| {
                unpack(store, self.download(path, sha256)?).context(|| path)
            })? {
                toolchain.overlay("", part)?;
            }
            activity.finish("done");
            toolchain.finish()
        })?;
        Ok(Fetched {
            revision: self.pin.version.clone(),
            ..tree.into()
        })
    }

    fn download(&self, path: &str, sha256: Sha256) -> Result<Digest> {
        let url = format!("{}/{path}", server(self.fetcher));
        let download = self.fetcher.download(&url, Some(sha256));
        download.map_err(|error| {
            error
                .help(server_advice(self.fetcher))
                .help(vendored::WAY_OUT)
        })
    }
}

fn file_of<'p>(pin: &'p Pin, component: &str) -> Option<(&'p str, Sha256)> {
    let mut files = pin.files.iter();
    files.find_map(|(place, &sha256)| {
        Some((place.strip_prefix(component)?.strip_prefix('/')?, sha256))
    })
}

/// The server that the user has chosen in place of Rust's own.
pub fn named_server(settings: &Settings) -> Option<String> {
    let named = std::env::var("RUSTUP_DIST_SERVER").ok();
    named
        .filter(|url| !url.is_empty())
        .or_else(|| settings.rust.server.clone())
}

fn server(fetcher: &Fetcher<'_>) -> String {
    let url = named_server(fetcher.settings);
    url.as_deref()
        .unwrap_or(OFFICIAL_SERVER)
        .trim_end_matches('/')
        .to_owned()
}

fn server_advice(fetcher: &Fetcher<'_>) -> String {
    format!(
        "RUSTUP_DIST_SERVER, or `rust.server` in {}, names another rustup server",
        fetcher.settings.file.display()
    )
}

/// The files that an installer's tarball would install.
fn unpack(store: &Store, tarball: Digest) -> Result<TreeId> {
    let not_installer = || Error::failed("it is not a component of rustup's");
    let whole = archive::unpack(store, tarball)?.ok_or_else(not_installer)?;
    let top = archive::without_top_folder(store, whole)?;
    let mut files = TreeBuilder::new(store);
    for name in store
        .read_text(top, "components")?
        .ok_or_else(not_installer)?
        .lines()
    {
        files.overlay("", store.subtree(top, name)?.ok_or_else(not_installer)?)?;
    }
    files.remove("manifest.in")?;
    files.finish()
}

/// A toolchain's version. A compiler writes it into every library, so one of its own tells it.
pub fn release_of(store: &Store, toolchain: TreeId, host: Triple) -> Result<Option<String>> {
    let path = format!("lib/rustlib/{host}/lib");
    let Some((_, Entry::Dir(libraries))) = store.resolve(toolchain, &path)? else {
        return Ok(None);
    };
    let stamp = regex::bytes::Regex::new(r"rustc (1\.[0-9]+\.[0-9]+)")?;
    for (name, digest) in store.files(libraries)? {
        if name.starts_with("libpanic_abort-")
            && let Some(found) = stamp.captures(&store.bytes(digest)?)
        {
            return Ok(Some(String::from_utf8(found[1].to_vec())?));
        }
    }
    Ok(None)
}

/// A toolchain's major version of LLVM, from the library's name:
/// `libLLVM-16-rust-1.70.0-stable.so`, or `libLLVM.so.19.1-rust-1.85.1-stable`.
pub fn llvm_major(store: &Store, toolchain: TreeId) -> Result<Option<u32>> {
    let Some(libraries) = store.subtree(toolchain, "lib")? else {
        return Ok(None);
    };
    Ok(store.directory(libraries)?.keys().find_map(|name| {
        let version = name
            .strip_prefix("libLLVM-")
            .or(name.strip_prefix("libLLVM.so."))?;
        version.split(['-', '.']).next()?.parse().ok()
    }))
}
