//! One state of a site: an index with its signatures, the part of it that a mirror keeps, and the
//! views that follow from these. Views are the files that change, beside the index.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use serde::{Deserialize, Serialize};

use super::index::{self, Files, Index, Release};
use super::page;
use super::storage::Storage;
use super::words::{SitePath, SiteUrl};
use crate::dist::{self, PublicKey, SecretKey, Signature};
use crate::error::{Context, Error, Result};
use crate::recipe::{self, Name};
use crate::store::{self, Digest, Sha256};

pub const JOURNAL: &str = "update.json";
pub const SELECTION: &str = "mirror.json";
/// A copy of the first key's signature, where `minisign` looks for it.
pub const SIGNATURE: &str = "index.json.minisig";
const FORMAT: u32 = 1;

/// What a mirror keeps. An empty list means all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub targets: BTreeSet<Name>,
    pub channels: BTreeSet<Name>,
    /// In place of the index's.
    pub url: Option<SiteUrl>,
}

/// Lies on a site while its views or its files are between two editions.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    format: u32,
    /// The text of the index that is coming.
    index: String,
    before: Selection,
    after: Selection,
    /// What only one of the editions has. Whichever stands in the end, the rest is removed.
    pub passing: BTreeSet<SitePath>,
}

#[derive(Clone)]
pub struct Edition {
    pub index: Index,
    pub selection: Selection,
    pub(super) text: String,
    /// By path, in the order of the index's keys.
    pub(super) signatures: Vec<(String, Vec<u8>)>,
}

/// All that a site says of itself at one moment.
pub struct State {
    pub edition: Option<Edition>,
    /// What the storage calls this version of the index.
    pub tag: Option<String>,
    pub journal: Option<Journal>,
}

pub enum View {
    Text(Vec<u8>),
    /// The content of a release's file.
    Like(SitePath, Digest),
}

impl View {
    pub fn digest(&self) -> Digest {
        match self {
            Self::Text(bytes) => Digest::of(bytes),
            Self::Like(_, digest) => *digest,
        }
    }
}

impl Selection {
    pub(super) fn has_target(&self, target: &Name) -> bool {
        self.targets.is_empty() || self.targets.contains(target)
    }

    pub(super) fn has_channel(&self, channel: &Name) -> bool {
        self.channels.is_empty() || self.channels.contains(channel)
    }

    pub(super) fn has(&self, release: &Release) -> bool {
        (self.channels.is_empty() || !self.channels.is_disjoint(&release.channels))
            && release.targets.keys().any(|target| self.has_target(target))
    }
}

impl Journal {
    pub fn between(old: Option<&Edition>, new: &Edition) -> Result<Self> {
        let before = old.map(Edition::paths).transpose()?.unwrap_or_default();
        let mut passing: BTreeSet<SitePath> = &before - &new.paths()?;
        // New files stay even if the update is undone, so that the next run need not send them.
        let views = new.views()?.into_iter().map(|(path, _)| path);
        passing.extend(views.filter(|path| !before.contains(path)));
        Ok(Self {
            format: FORMAT,
            index: new.text.clone(),
            before: old.map(|old| old.selection.clone()).unwrap_or_default(),
            after: new.selection.clone(),
            passing,
        })
    }

    /// The edition beside `current` that views may be from.
    pub fn other(&self, site: &dyn Storage, current: &Edition) -> Result<Edition> {
        if self.index == current.text {
            return Ok(Edition {
                selection: self.before.clone(),
                ..current.clone()
            });
        }
        Edition::signed(site, self.index.clone(), self.after.clone())
    }
}

impl State {
    pub fn read(site: &dyn Storage) -> Result<Self> {
        // The journal first: what it calls passing is then never newer than the index.
        let journal: Option<Journal> = read_json(site, JOURNAL, 3 * index::MAX_BYTES)?;
        let Some((bytes, tag)) = site.read(index::FILE, index::MAX_BYTES)? else {
            return Ok(Self {
                edition: None,
                tag: None,
                journal,
            });
        };
        let text = String::from_utf8(bytes).context(|| site.name(index::FILE))?;
        let selection = match &journal {
            Some(journal) if journal.index == text => journal.after.clone(),
            Some(journal) => journal.before.clone(),
            None => read_json(site, SELECTION, 1 << 20)?.unwrap_or_default(),
        };
        Ok(Self {
            edition: Some(
                Edition::signed(site, text, selection).context(|| site.name(index::FILE))?,
            ),
            tag,
            journal,
        })
    }
}

impl Edition {
    /// The edition that a site has now, signed by a `trusted` key unless none is given.
    pub fn read(site: &dyn Storage, trusted: &[PublicKey]) -> Result<Self> {
        let edition = State::read(site)?.edition.ok_or_else(|| no_site(site))?;
        edition.check_signer(site, trusted)?;
        Ok(edition)
    }

    /// Checks the signature of every key that the index names. Whether to trust them is left open.
    fn signed(site: &dyn Storage, text: String, selection: Selection) -> Result<Self> {
        let index = Index::parse(&text)?;
        let mut signatures = Vec::new();
        for key in &index.keys {
            let path = signature_path(Sha256::of(&text), &key.id());
            let (bytes, _) = site.read(&path, dist::MAX_SIGNATURE)?.ok_or_else(|| {
                Error::failed(format!(
                    "it was changed after it was signed, or its signature {path} is missing"
                ))
            })?;
            Signature::parse(&bytes)
                .and_then(|found| found.check(std::slice::from_ref(key), Cursor::new(&text)))
                .map_err(|error| error.excerpt(&path))?;
            signatures.push((path, bytes));
        }
        Ok(Self {
            index,
            selection,
            text,
            signatures,
        })
    }

    /// `keys` are those that the index names.
    pub(super) fn sign(index: Index, keys: &[SecretKey]) -> Result<Self> {
        let text = serde_json::to_string_pretty(&index)? + "\n";
        if text.len() as u64 > index::MAX_BYTES {
            return Err(Error::failed(format!(
                "the index would be larger than the limit of {} MiB",
                index::MAX_BYTES >> 20
            ))
            .help("`builder site prune` removes old releases"));
        }
        let sha256 = Sha256::of(&text);
        let comment = format!("serial:{}\tsha256:{sha256}", index.serial);
        let sign = |key: &SecretKey| {
            let signature = key.sign(text.as_bytes(), &comment)?;
            Ok((signature_path(sha256, &key.public.id()), signature))
        };
        Ok(Self {
            signatures: keys.iter().map(sign).collect::<Result<_>>()?,
            index,
            selection: Selection::default(),
            text,
        })
    }

    pub(super) fn check_signer(&self, site: &dyn Storage, trusted: &[PublicKey]) -> Result<()> {
        let keys = &self.index.keys;
        if trusted.is_empty() || keys.iter().any(|key| trusted.contains(key)) {
            return Ok(());
        }
        let ids: Vec<String> = keys.iter().map(PublicKey::id).collect();
        let fault = match ids.as_slice() {
            [] => "it has no signature".to_owned(),
            ids => format!(
                "it is signed with the key {}, which is not trusted",
                ids.join(" and ")
            ),
        };
        Err(Error::failed(fault).within(site.name(index::FILE)))
    }

    pub(super) fn check_fresh(&self, site: &dyn Storage) -> Result<()> {
        if !self.index.has_expired() {
            return Ok(());
        }
        let fault = format!("the index expired at {}", self.index.expires);
        Err(Error::failed(fault).within(site.name(index::FILE)).help(
            "its publisher renews it with `builder site renew`; if that was done, this copy is stale or this machine's clock is wrong",
        ))
    }

    pub fn releases(&self) -> impl DoubleEndedIterator<Item = &Release> {
        let releases = self.index.releases.iter();
        releases.filter(|release| self.selection.has(release))
    }

    pub fn url(&self) -> Option<&SiteUrl> {
        self.selection.url.as_ref().or(self.index.url.as_ref())
    }

    /// The files of the releases that are kept.
    pub(super) fn files(&self) -> Files {
        let mut files = Files::new();
        for release in self.releases() {
            let kept = release.targets.iter();
            let kept = kept.filter(|(target, _)| self.selection.has_target(target));
            let kept = kept.flat_map(|(_, files)| files).chain(&release.shared);
            files.extend(kept.map(|(path, digest)| (path.clone(), *digest)));
        }
        files
    }

    /// In the order of writing. The page is first, since it marks a place as a site.
    pub(super) fn views(&self) -> Result<Vec<(SitePath, View)>> {
        let text = |text: String| View::Text(text.into_bytes());
        let mut views = vec![(page::FILE.to_owned(), text(page::render(self)))];
        let releases: BTreeMap<_, _> = self.releases().map(|one| (&one.id, one)).collect();
        for (channel, id) in &self.index.channels {
            if let Some((_, dated, digest)) = releases.get(id).and_then(|one| one.rustup_manifest())
                && self.selection.has_channel(channel)
                && recipe::is_rustup_channel(channel)
            {
                let name = format!("channel-rust-{channel}.toml");
                let sum = dist::sum_line(&name, digest.sha256);
                views.push((format!("dist/{name}"), View::Like(dated.clone(), digest)));
                views.push((format!("dist/{name}.sha256"), text(sum)));
            }
        }
        if self.selection != Selection::default() {
            let mut stored = serde_json::to_value(&self.selection)?;
            stored["format"] = FORMAT.into();
            views.push((SELECTION.to_owned(), text(format!("{stored}\n"))));
        }
        if let Some((_, signature)) = self.signatures.first() {
            views.push((SIGNATURE.to_owned(), View::Text(signature.clone())));
        }
        let checked = |(path, view)| Ok((SitePath::new(path)?, view));
        views.into_iter().map(checked).collect()
    }

    pub(super) fn paths(&self) -> Result<BTreeSet<SitePath>> {
        let views = self.views()?.into_iter().map(|(path, _)| path);
        Ok(self.files().into_keys().chain(views).collect())
    }
}

/// Named by the index's hash, so that it is in place before the index and never replaced.
pub fn signature_path(index: Sha256, key: &str) -> String {
    format!("signatures/{index}.{key}.sig")
}

pub fn no_site(site: &dyn Storage) -> Error {
    Error::failed(format!("{} is missing", site.name(index::FILE)))
        .help("name the top of a site that `builder publish` or `builder mirror` wrote")
}

fn read_json<T: serde::de::DeserializeOwned>(
    site: &dyn Storage,
    path: &str,
    limit: u64,
) -> Result<Option<T>> {
    let found = site.read(path, limit)?;
    let parsed = found.map(|(bytes, _)| store::versioned(&bytes, FORMAT));
    parsed.transpose().context(|| site.name(path))
}
