//! The action cache as a map from a key to a tree and a note.
//! An entry is the result of an action that only names the key, so its inputs need never travel.

use prost::Message;

use super::api::action_cache_client::ActionCacheClient;
use super::connection::{REPLY, found, within};
use super::{Server, api, named, parsed, trees};
use crate::error::{Error, Result};
use crate::store::{Digest, Sha256, Store, TreeId};

/// The version of this layout. It is part of every entry's action.
const FORMAT: &str = "builder-cache-entry-1";
const TREE: &str = "output";
const NOTE: &str = "note.json";
const LARGEST_NOTE: u64 = 16 << 20;

pub struct CacheEntry {
    pub tree: TreeId,
    pub note: Vec<u8>,
}

/// The encoded action of a key, and its command.
fn action(key: Sha256) -> [Vec<u8>; 2] {
    let command = api::Command {
        arguments: vec![FORMAT.to_owned(), key.to_string()],
        output_paths: vec![NOTE.to_owned(), TREE.to_owned()],
        ..Default::default()
    }
    .encode_to_vec();
    let action = api::Action {
        command_digest: Some(named(Digest::of(&command))),
        input_root_digest: Some(named(Digest::of(b""))),
        ..Default::default()
    };
    [action.encode_to_vec(), command]
}

impl Server {
    /// The entry under `key`, with its folders in the store. Its files may be missing.
    pub fn entry(&self, store: &Store, key: Sha256) -> Result<Option<CacheEntry>> {
        self.capabilities()?;
        let request = api::GetActionResultRequest {
            instance_name: self.settings.instance.clone(),
            action_digest: Some(named(Digest::of(&action(key)[0]))),
            ..Default::default()
        };
        let mut client = ActionCacheClient::new(self.connection.service());
        let reply = self
            .connection
            .call(async || found(within(REPLY, client.get_action_result(request.clone())).await))?;
        let result = reply.map(tonic::Response::into_inner).unwrap_or_default();
        let note = result.output_files.iter().find(|file| file.path == NOTE);
        let output = result
            .output_directories
            .iter()
            .find(|folder| folder.path == TREE);
        let (Some(note), Some(output), 0) = (note, output, result.exit_code) else {
            return Ok(None);
        };
        let note = parsed(note.digest.as_ref())?;
        if note.size > LARGEST_NOTE || !self.fetch(store, note)? {
            return Ok(None);
        }
        let note = store.bytes(note)?;
        Ok(self
            .unpack(store, output)?
            .map(|tree| CacheEntry { tree, note }))
    }

    /// Uploads what the entry needs, and then the entry.
    pub fn set_entry(&self, store: &Store, key: Sha256, entry: &CacheEntry) -> Result<()> {
        if !self.capabilities()?.takes_entries {
            return Err(Error::failed(format!(
                "{} takes no results from this client; `cache: read-only` stops trying",
                self.settings.url
            )));
        }
        let put = |bytes: &[u8]| store.put_bytes(bytes, false);
        let [action, command] = action(key);
        let (action, note) = (put(&action)?, put(&entry.note)?);
        let (output, packed) = trees::pack(store, TREE, entry.tree)?;
        let mut blobs = vec![action, put(&command)?, note, packed];
        // BuildBox drops an entry unless it also has each folder as a blob of its own.
        let parts = store.parts([entry.tree])?;
        blobs.extend(parts.files.keys());
        blobs.extend(parts.folders.iter().map(|folder| folder.0));
        self.upload(store, &blobs)?;

        let request = api::UpdateActionResultRequest {
            instance_name: self.settings.instance.clone(),
            action_digest: Some(named(action)),
            action_result: Some(api::ActionResult {
                output_files: vec![api::OutputFile {
                    path: NOTE.to_owned(),
                    digest: Some(named(note)),
                    ..Default::default()
                }],
                output_directories: vec![output],
                ..Default::default()
            }),
            ..Default::default()
        };
        let mut client = ActionCacheClient::new(self.connection.service());
        self.connection
            .call(async || within(REPLY, client.update_action_result(request.clone())).await)
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A new action throws away every team's shared cache, so changing this line is a decision.
    #[test]
    fn the_action_of_an_entry_is_pinned() {
        let pinned = Digest::of(&action(Sha256::of("key"))[0]).sha256;
        insta::assert_snapshot!(pinned, @"21ddc49a8559dff3083312b2e7a9a9c12156c9ab3b598d853a255de2daf47f41");
    }
}
