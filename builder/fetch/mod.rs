//! Turns a recipe's sources and inputs into trees in the store.
//! Whatever comes from another machine is pinned in the lock and checked against its hash.

pub mod archive;
pub mod debian;
mod folder;
pub mod git;
mod lock;
mod patch;
mod scope;
mod web;

use std::path::Path;

pub use lock::{Lock, LockMode, Pin};
pub use scope::Scope;
pub use web::side_by_side;

use crate::error::{Context, Error, Result};
use crate::progress::Activity;
use crate::recipe::{Origin, Source};
use crate::settings::Settings;
use crate::store::{Digest, Entry, Sha256, Store, TreeBuilder, TreeId};

pub struct Fetcher<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub lock: &'a Lock,
    pub web: web::Web<'a>,
    pub debian: debian::Debian<'a>,
}

pub struct Request<'a> {
    /// `source`, or the name of the input.
    pub name: &'a str,
    pub source: &'a Source,
    /// Where relative paths start.
    pub folder: &'a Path,
    /// A revision to take in place of the recipe's. It is never pinned.
    pub rev: Option<&'a str>,
    /// Gives what another recipe installs.
    pub build_recipe: &'a (dyn Fn(&Path) -> Result<TreeId> + Sync),
}

#[derive(Debug, Clone)]
pub struct Fetched {
    pub tree: TreeId,
    /// The commit, or the version of a package.
    pub revision: Option<String>,
}

impl From<TreeId> for Fetched {
    fn from(tree: TreeId) -> Self {
        Self {
            tree,
            revision: None,
        }
    }
}

impl<'a> Fetcher<'a> {
    pub fn new(store: &'a Store, settings: &'a Settings, lock: &'a Lock) -> Self {
        Self {
            store,
            settings,
            lock,
            web: web::Web::new(store, settings),
            debian: debian::Debian::new(store, settings, lock.is_updating()),
        }
    }

    /// The tree of a source, with its `subdir`, `paths` and `patches` applied in that order.
    pub fn source(&self, request: &Request<'_>) -> Result<Fetched> {
        let fetch = || -> Result<Fetched> {
            let scope = Scope::of(request.source);
            let whole = self.origin(request, &scope)?;
            let mut tree = scope.narrow(self.store, whole.tree)?;
            for file in &request.source.patches {
                tree = patch::apply(self.store, tree, &request.folder.join(file))?;
            }
            Ok(Fetched { tree, ..whole })
        };
        fetch().context(|| match request.name {
            "source" => "source".to_owned(),
            input => format!("input `{input}`"),
        })
    }

    fn origin(&self, request: &Request<'_>, scope: &Scope) -> Result<Fetched> {
        let Request { name, folder, .. } = *request;
        match (&request.source.origin, request.rev) {
            (Origin::Git { repository, rev }, wanted) => {
                let repository = git::Repository::open(self, repository, folder)?;
                let commit = match wanted {
                    Some(rev) => repository.resolve(rev)?,
                    None => repository.pinned(name, rev.as_deref().unwrap_or("HEAD"))?,
                };
                Ok(Fetched {
                    tree: repository.tree(&commit, scope)?,
                    revision: Some(commit),
                })
            }
            (Origin::Path(path), None) => {
                folder::read(self, &folder.join(path), scope).map(Fetched::from)
            }
            (Origin::Path(path), Some(rev)) => {
                let repository = git::Repository::around(self, &folder.join(path))?;
                let commit = repository.resolve(rev)?;
                Ok(Fetched {
                    tree: repository.tree(&commit, scope)?,
                    revision: Some(commit),
                })
            }
            (_, Some(rev)) => Err(Error::usage(format!(
                "there is no revision `{rev}`: only `git` and `path` sources have revisions"
            ))),
            (Origin::Url { url, sha256 }, None) => {
                self.url(name, url, *sha256, scope).map(Fetched::from)
            }
            (Origin::Crate { name, .. }, None) => Err(Error::usage(format!(
                "cannot fetch the crate `{name}`: give its archive as a `url`"
            ))),
            (Origin::Debian(package), None) => self.debian.upstream(self.lock, name, package),
            (Origin::Deb(package), None) => self.debian.binary(self.lock, name, package),
            (Origin::Recipe(file), None) => {
                (request.build_recipe)(&folder.join(file)).map(Fetched::from)
            }
        }
    }

    /// The content of `url`. With a hash that the store knows, nothing is downloaded.
    pub fn download(&self, url: &str, sha256: Option<Sha256>) -> Result<Digest> {
        self.web.download(&[url.to_owned()], sha256)
    }

    fn url(&self, name: &str, url: &str, typed: Option<Sha256>, scope: &Scope) -> Result<TreeId> {
        let download = |sha256: Option<Sha256>| {
            if let Some(known) = sha256.and_then(|sha256| self.store.find(sha256)) {
                return Ok(known);
            }
            let activity = Activity::start(format_args!("download {url}"));
            let digest = self.download(url, sha256)?;
            activity.finish("done");
            Ok::<_, Error>(digest)
        };
        let digest = match typed {
            Some(_) => download(typed)?,
            None => {
                let pin = self.lock.pin(name, &format!("url {url}"), || {
                    Ok(Pin {
                        sha256: Some(download(None)?.sha256),
                        ..Pin::default()
                    })
                })?;
                download(Some(self.lock.required(name, pin.sha256)?)).map_err(|error| {
                    error.help(format!(
                        "if the file was changed on purpose, run `builder lock RECIPE --update {name}`"
                    ))
                })?
            }
        };
        let Some(tree) = archive::unpack(self.store, digest).context(|| url)? else {
            let mut tree = TreeBuilder::new(self.store);
            let executable = false;
            tree.insert(&web::file_name(url), Entry::File { digest, executable })?;
            return tree.finish();
        };
        // Those who have listed the archive will start `subdir` with its top folder.
        let inner = archive::without_top_folder(self.store, tree)?;
        let names_top = !scope.fits(self.store, inner)? && scope.fits(self.store, tree)?;
        Ok(if names_top { tree } else { inner })
    }
}
