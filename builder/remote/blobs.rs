//! Moves blobs between the store and the server: small ones in batches, large ones as streams.
//! Whatever arrives is checked against its digest.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use tonic::Code;

use super::api::content_addressable_storage_client::ContentAddressableStorageClient;
use super::connection::{REPLY, Service, within};
use super::{Server, api, backoff, named, parsed, traffic};
use crate::error::{Error, Result};
use crate::progress::Activity;
use crate::store::{Blobs, Digest, Store, TreeId};
use crate::threads::{hold, side_by_side};

/// What a blob's digest and status add to a batch.
const OVERHEAD: u64 = 128;
/// Servers evict, so a blob counts as present for this long after it was last asked for.
const FRESH: Duration = Duration::from_secs(300);
/// From this many bytes on, a transfer shows in the progress.
const NOTABLE: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Present {
    blobs: HashSet<Digest>,
    since: Option<Instant>,
    /// When each blob was last sent.
    sent: HashMap<Digest, Instant>,
}

impl Present {
    fn unknown(&mut self, blobs: &[Digest]) -> Vec<Digest> {
        if self.since.is_none_or(|since| since.elapsed() > FRESH) {
            (self.blobs, self.since) = (HashSet::new(), Some(Instant::now()));
        }
        blobs
            .iter()
            .copied()
            .filter(|blob| !self.blobs.contains(blob))
            .collect()
    }
}

enum Parcel {
    Batch(Vec<Digest>),
    Stream(Digest),
}

fn parcels(blobs: impl IntoIterator<Item = Digest>, limit: u64) -> Vec<Parcel> {
    let (mut parcels, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
    for digest in blobs {
        let cost = digest.size.saturating_add(OVERHEAD);
        if cost > limit {
            parcels.push(Parcel::Stream(digest));
            continue;
        }
        if size + cost > limit {
            parcels.push(Parcel::Batch(std::mem::take(&mut batch)));
            size = 0;
        }
        batch.push(digest);
        size += cost;
    }
    parcels.extend((!batch.is_empty()).then_some(Parcel::Batch(batch)));
    parcels
}

fn shown(verb: &str, blobs: &[Digest], work: impl FnOnce() -> Result<()>) -> Result<()> {
    let bytes = blobs
        .iter()
        .fold(0, |sum: u64, blob| sum.saturating_add(blob.size));
    if bytes < NOTABLE {
        return work();
    }
    let activity = Activity::start(format_args!("{verb} of {}", indicatif::DecimalBytes(bytes)));
    let result = work();
    activity.finish(if result.is_ok() { "done" } else { "failed" });
    result
}

impl Server {
    fn storage(&self) -> ContentAddressableStorageClient<Service> {
        ContentAddressableStorageClient::new(self.connection.service())
            .max_decoding_message_size(8 << 20)
    }

    /// Those of `blobs` that the server lacks, or is known to hold with the wrong content.
    pub fn missing(&self, blobs: impl IntoIterator<Item = Digest>) -> Result<Vec<Digest>> {
        let asked: BTreeSet<Digest> = blobs.into_iter().filter(|blob| blob.size > 0).collect();
        let mut missing = hold(&self.altered).clone();
        let asked = Vec::from_iter(asked);
        for some in asked.chunks((self.capabilities()?.batch / OVERHEAD).clamp(1, 10_000) as usize)
        {
            let request = api::FindMissingBlobsRequest {
                instance_name: self.settings.instance.clone(),
                blob_digests: some.iter().copied().map(named).collect(),
                ..Default::default()
            };
            let reply = self.connection.call(async || {
                within(REPLY, self.storage().find_missing_blobs(request.clone())).await
            })?;
            for digest in &reply.get_ref().missing_blob_digests {
                missing.insert(parsed(Some(digest))?);
            }
        }
        let missing: Vec<Digest> = asked
            .into_iter()
            .filter(|blob| missing.contains(blob))
            .collect();
        hold(&self.present)
            .blobs
            .retain(|blob| missing.binary_search(blob).is_err());
        Ok(missing)
    }

    /// Makes the next upload ask about every blob again.
    pub(super) fn forget(&self) {
        hold(&self.present).since = None;
    }

    /// Whether any of `blobs` had to be sent after `time`, for whichever step.
    pub(super) fn sent_since(&self, time: Instant, blobs: &[Digest]) -> bool {
        let present = hold(&self.present);
        blobs
            .iter()
            .any(|blob| present.sent.get(blob).is_some_and(|&sent| sent > time))
    }

    /// Sends those of `blobs` that the server lacks.
    pub(super) fn upload(&self, store: &Store, blobs: &[Digest]) -> Result<()> {
        let _turn = hold(&self.uploading);
        let unknown = hold(&self.present).unknown(blobs);
        let missing = self.missing(unknown)?;
        let capabilities = self.capabilities()?;
        if let (Some(limit), Some(size)) = (
            capabilities.largest_blob,
            missing.iter().map(|blob| blob.size).max(),
        ) && size > limit
        {
            let url = &self.settings.url;
            return Err(Error::failed(format!(
                "{url} takes files of up to {limit} bytes, and one has {size}"
            )));
        }
        shown("upload", &missing, || {
            side_by_side(
                &parcels(missing.iter().copied(), capabilities.batch),
                |parcel| match parcel {
                    Parcel::Batch(blobs) => self.write_batch(store, blobs),
                    Parcel::Stream(blob) => self.write_stream(store, *blob),
                },
            )
            .map(drop)
        })?;
        let mut present = hold(&self.present);
        present.blobs.extend(blobs);
        present
            .sent
            .extend(missing.into_iter().map(|blob| (blob, Instant::now())));
        Ok(())
    }

    fn write_batch(&self, store: &Store, blobs: &[Digest]) -> Result<()> {
        let mut request = api::BatchUpdateBlobsRequest {
            instance_name: self.settings.instance.clone(),
            ..Default::default()
        };
        for &blob in blobs {
            request
                .requests
                .push(api::batch_update_blobs_request::Request {
                    digest: Some(named(blob)),
                    data: store.bytes(blob)?,
                    ..Default::default()
                });
        }
        self.connection.call(async || {
            let reply = within(REPLY, self.storage().batch_update_blobs(request.clone())).await?;
            traffic::count(blobs.iter().map(|blob| blob.size).sum(), 0);
            let mut responses = reply.get_ref().responses.iter();
            responses.try_for_each(|response| backoff::check(response.status.as_ref()))
        })
    }

    /// Puts into the store those of `blobs` that the server holds intact. True if that is all.
    pub fn download(&self, store: &Store, blobs: &Blobs) -> Result<bool> {
        let executable = |blob: &Digest| blobs.get(blob) == Some(&true);
        let (empty, wanted): (Vec<Digest>, Vec<Digest>) =
            blobs.keys().partition(|blob| blob.size == 0);
        for blob in &empty {
            store.put_bytes(b"", executable(blob))?;
        }
        let parcels = parcels(wanted.iter().copied(), self.capabilities()?.batch);
        shown("download", &wanted, || {
            side_by_side(&parcels, |parcel| match parcel {
                Parcel::Batch(blobs) => self
                    .read_batch(blobs)?
                    .iter()
                    .try_for_each(|(blob, data)| store.put_bytes(data, executable(blob)).map(drop)),
                Parcel::Stream(blob) => {
                    let mut whole = false;
                    // The store names what arrives by its own hash, so wrong content is never used.
                    let arrived = store.put_with(executable(blob), |out| {
                        self.read_stream(*blob, out).map(|found| whole = found)
                    })?;
                    if whole {
                        self.verify(*blob, arrived);
                    }
                    Ok(())
                }
            })
            .map(drop)
        })?;
        Ok(blobs.keys().all(|&blob| store.has(blob)))
    }

    /// A blob that must be read here, if it is here or the server holds it intact.
    pub fn fetch(&self, store: &Store, blob: Digest) -> Result<bool> {
        Ok(store.has(blob) || self.download(store, &Blobs::from([(blob, false)]))?)
    }

    /// Whether every file of `tree` is here or on the server. Once anything has turned out lost or
    /// altered, the server's word no longer counts, and the files are fetched.
    pub fn can_supply(&self, store: &Store, tree: TreeId) -> Result<bool> {
        let absent = store.absent([tree])?;
        if absent.is_empty() {
            return Ok(true);
        }
        if store.saw_damage() || self.is_distrusted() {
            return self.download(store, &absent);
        }
        Ok(self.missing(absent.into_keys())?.is_empty())
    }

    /// Reads back those of `blobs` that fit a batch. True if all of them are intact.
    pub fn audit(&self, blobs: impl IntoIterator<Item = Digest>) -> Result<bool> {
        let blobs: BTreeSet<Digest> = blobs.into_iter().filter(|blob| blob.size > 0).collect();
        side_by_side(
            &parcels(blobs, self.capabilities()?.batch),
            |parcel| match parcel {
                Parcel::Batch(blobs) => Ok(self.read_batch(blobs)?.len() == blobs.len()),
                Parcel::Stream(_) => Ok(true),
            },
        )
        .map(|intact| !intact.contains(&false))
    }

    fn read_batch(&self, blobs: &[Digest]) -> Result<Vec<(Digest, Vec<u8>)>> {
        let request = api::BatchReadBlobsRequest {
            instance_name: self.settings.instance.clone(),
            digests: blobs.iter().copied().map(named).collect(),
            ..Default::default()
        };
        let responses = self.connection.call(async || {
            let reply = within(REPLY, self.storage().batch_read_blobs(request.clone())).await?;
            let responses = reply.into_inner().responses;
            for response in &responses {
                match backoff::check(response.status.as_ref()) {
                    Err(status) if backoff::is_away(&status) => return Err(status),
                    _ => {}
                }
            }
            Ok(responses)
        })?;
        let mut intact = Vec::new();
        for response in responses {
            let blob = parsed(response.digest.as_ref())?;
            traffic::count(0, response.data.len() as u64);
            match backoff::check(response.status.as_ref()) {
                Ok(()) if self.verify(blob, Digest::of(&response.data)) => {
                    intact.push((blob, response.data))
                }
                Err(status) if status.code() == Code::NotFound => self.forget(),
                Err(status) if is_damage(&status) => self.condemn(blob),
                Err(status) => return Err(self.connection.explain(&status)),
                Ok(()) => {}
            }
        }
        Ok(intact)
    }

    fn verify(&self, wanted: Digest, arrived: Digest) -> bool {
        if arrived != wanted {
            self.condemn(wanted);
        }
        arrived == wanted
    }

    pub(super) fn condemn(&self, blob: Digest) {
        hold(&self.altered).insert(blob);
        self.forget();
        self.distrust();
    }
}

/// What a server that checks its blobs itself answers for a damaged one.
pub(super) fn is_damage(status: &tonic::Status) -> bool {
    !backoff::is_away(status)
        && matches!(
            status.code(),
            Code::DataLoss | Code::Internal | Code::OutOfRange | Code::InvalidArgument
        )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Sha256;

    #[test]
    fn no_batch_passes_the_limit_and_no_blob_is_left_out() {
        let mut random = fastrand::Rng::with_seed(9);
        let blobs: Vec<Digest> = (0..500_u32)
            .map(|number| Digest {
                sha256: Sha256::of(number.to_le_bytes()),
                size: random.u64(1..1200),
            })
            .collect();
        let mut carried = BTreeSet::new();
        for parcel in parcels(blobs.iter().copied(), 1000) {
            match parcel {
                Parcel::Batch(batch) => {
                    assert!(batch.iter().map(|blob| blob.size + OVERHEAD).sum::<u64>() <= 1000);
                    assert!(!batch.is_empty());
                    carried.extend(batch);
                }
                Parcel::Stream(blob) => {
                    assert!(blob.size + OVERHEAD > 1000);
                    carried.insert(blob);
                }
            }
        }
        assert_eq!(carried, BTreeSet::from_iter(blobs));
    }
}
