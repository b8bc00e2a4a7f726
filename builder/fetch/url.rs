//! `url` sources: one download, pinned by its hash, as an archive's content or as a single file.

use reqwest::Url;

use super::web::shown;
use super::{Fetcher, Pin, archive};
use crate::error::{Context, Result};
use crate::progress::Activity;
use crate::store::{Digest, Entry, Sha256, Store, TreeBuilder, TreeId};

/// The download, checked against the recipe's hash or else the lock's.
pub(super) fn pinned(
    fetcher: &Fetcher<'_>,
    owner: &str,
    url: &str,
    typed: Option<Sha256>,
) -> Result<Digest> {
    let download = |sha256: Option<Sha256>| -> Result<Digest> {
        if let Some(known) = sha256.and_then(|sha256| fetcher.store.find(sha256)) {
            return Ok(known);
        }
        let activity = Activity::start(format_args!("download {}", shown(url)));
        let digest = fetcher.download(url, sha256)?;
        activity.finish("done");
        Ok(digest)
    };
    if typed.is_some() {
        return download(typed);
    }
    let pin = fetcher
        .lock
        .pin(owner, &format!("url {}", shown(url)), || {
            Ok(Pin {
                sha256: Some(download(None)?.sha256),
                ..Pin::default()
            })
        })?;
    download(Some(fetcher.lock.required(owner, pin.sha256)?)).map_err(|error| {
        error
            .help(format!(
                "if the file was changed on purpose, run `builder lock RECIPE --update {owner}`"
            ))
            .help(super::vendored::WAY_OUT)
    })
}

/// An archive's content without its top folder, unless `subdir` starts above that folder.
pub(super) fn unpacked(
    store: &Store,
    url: &str,
    download: Digest,
    subdir: Option<&str>,
) -> Result<TreeId> {
    let Some(whole) = archive::unpack(store, download).context(|| shown(url))? else {
        return single(store, url, download);
    };
    let inner = archive::without_top_folder(store, whole)?;
    let starts_above = match subdir {
        None => false,
        Some("." | "./") => true,
        Some(subdir) => {
            store.subtree(inner, subdir)?.is_none() && store.subtree(whole, subdir)?.is_some()
        }
    };
    Ok(if starts_above { whole } else { inner })
}

pub(super) fn single(store: &Store, url: &str, digest: Digest) -> Result<TreeId> {
    let mut tree = TreeBuilder::new(store);
    let executable = false;
    tree.insert(&file_name(url), Entry::File { digest, executable })?;
    tree.finish()
}

fn file_name(url: &str) -> String {
    let name = Url::parse(url).ok().and_then(|url| {
        let last = url.path_segments()?.next_back()?;
        Some(
            percent_encoding::percent_decode_str(last)
                .decode_utf8_lossy()
                .replace(['/', '\0'], "_"),
        )
    });
    name.filter(|name| !matches!(name.as_str(), "" | "." | ".."))
        .unwrap_or_else(|| "download".to_owned())
}
