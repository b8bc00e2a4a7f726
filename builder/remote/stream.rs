//! Large blobs, through the ByteStream service. A broken transfer goes on where it stopped.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{QueryWriteStatusRequest, ReadRequest, WriteRequest};
use tonic::{Code, Status};

use super::blobs::is_damage;
use super::connection::{REPLY, Service, uuid, within};
use super::{Server, traffic};
use crate::error::{Context, Result};
use crate::store::{Digest, Store};

const CHUNK: u64 = 1 << 20;
/// An upload that is slower than this many bytes a second has stalled.
const SLOWEST: u64 = 16 << 10;

impl Server {
    fn byte_stream(&self) -> ByteStreamClient<Service> {
        ByteStreamClient::new(self.connection.service()).max_decoding_message_size(64 << 20)
    }

    fn resource(&self, middle: &str, blob: Digest) -> String {
        let instance = &self.settings.instance;
        let slash = if instance.is_empty() { "" } else { "/" };
        format!(
            "{instance}{slash}{middle}blobs/{}/{}",
            blob.sha256, blob.size
        )
    }

    /// Writes what the server holds for `blob` to `out`. False if it cannot give it.
    pub(super) fn read_stream(&self, blob: Digest, out: &mut dyn Write) -> Result<bool> {
        let (runtime, mut tries) = (&self.connection.runtime, self.connection.tries()?);
        let mut offset = 0;
        loop {
            let request = ReadRequest {
                resource_name: self.resource("", blob),
                read_offset: offset as i64,
                read_limit: 0,
            };
            let status = match runtime.block_on(within(REPLY, self.byte_stream().read(request))) {
                Err(status) => status,
                Ok(mut reply) => loop {
                    match runtime.block_on(within(REPLY, reply.get_mut().message())) {
                        Ok(Some(piece)) => {
                            out.write_all(&piece.data)?;
                            offset += piece.data.len() as u64;
                            traffic::count(0, piece.data.len() as u64);
                            tries.progressed();
                            if offset > blob.size {
                                return Ok(true);
                            }
                        }
                        Ok(None) => return Ok(true),
                        Err(status) => break status,
                    }
                },
            };
            if status.code() == Code::NotFound {
                return Ok(false);
            }
            match tries.failed(&status) {
                Err(_) if is_damage(&status) => {
                    self.condemn(blob);
                    return Ok(false);
                }
                other => other?,
            }
        }
    }

    pub(super) fn write_stream(&self, store: &Store, blob: Digest) -> Result<()> {
        let (runtime, mut tries) = (&self.connection.runtime, self.connection.tries()?);
        let fresh_name = || self.resource(&format!("uploads/{}/", uuid()), blob);
        let (path, chunk) = (store.path(blob)?, CHUNK.min(self.capabilities()?.batch));
        let (mut name, mut offset) = (fresh_name(), 0);
        loop {
            let mut file = File::open(&path).at(&path)?;
            file.seek(SeekFrom::Start(offset)).at(&path)?;
            let pieces =
                futures_util::stream::iter(pieces(file, name.clone(), offset, blob.size, chunk));
            let limit = REPLY + Duration::from_secs(blob.size / SLOWEST);
            let status = match runtime.block_on(within(limit, self.byte_stream().write(pieces))) {
                // The full size is also the answer when another client was quicker.
                Ok(reply) if reply.get_ref().committed_size == blob.size as i64 => return Ok(()),
                Ok(_) => Status::aborted("the upload ended early"),
                Err(status) => status,
            };
            if let Err(error) = tries.failed(&status) {
                // The fault may be that of our own copy.
                store.copy_to(blob, &mut io::sink())?;
                return Err(error);
            }
            let query = QueryWriteStatusRequest {
                resource_name: name.clone(),
            };
            let known =
                runtime.block_on(within(REPLY, self.byte_stream().query_write_status(query)));
            match known.map(tonic::Response::into_inner) {
                Ok(known) if known.complete => return Ok(()),
                Ok(known)
                    if (offset as i64 + 1..blob.size as i64).contains(&known.committed_size) =>
                {
                    offset = known.committed_size as u64;
                    tries.progressed();
                }
                _ => (name, offset) = (fresh_name(), 0),
            }
        }
    }
}

/// The messages of an upload. They end early if the file does, which the server then reports.
fn pieces(
    mut file: impl Read,
    mut name: String,
    mut offset: u64,
    size: u64,
    chunk: u64,
) -> impl Iterator<Item = WriteRequest> {
    std::iter::from_fn(move || {
        let mut data = vec![0; chunk.min(size - offset) as usize];
        file.read_exact(&mut data).ok().filter(|()| offset < size)?;
        let write_offset = offset as i64;
        offset += data.len() as u64;
        traffic::count(data.len() as u64, 0);
        Some(WriteRequest {
            // Only the first message names the blob.
            resource_name: std::mem::take(&mut name),
            write_offset,
            finish_write: offset == size,
            data,
        })
    })
}
