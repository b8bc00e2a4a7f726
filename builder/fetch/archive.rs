//! Reads tar and zip archives straight into trees, whatever their file names say they are.
//! No member is written under its own name, so none can land outside.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use super::scope::{Scope, join};
use crate::error::{Context, Error, Result};
use crate::store::{Digest, Entry, Store, TreeBuilder, TreeId};

const MAX_BYTES: u64 = 32 << 30;
const MAX_MEMBERS: usize = 2_000_000;
/// Long names and other extended headers are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_XZ_MEMORY: u64 = 1 << 30;
const BLOCK: usize = 512;

/// The content of a stored archive, or `None` if the blob is no archive.
pub fn unpack(store: &Store, archive: Digest) -> Result<Option<TreeId>> {
    let path = store.path(archive)?;
    let open = || File::open(&path).at(&path);
    let key = ("unpack", 1, archive);
    if matches!(
        head(&mut open()?, 4)?.as_slice(),
        b"PK\x03\x04" | b"PK\x05\x06"
    ) {
        let unzip = || store.read_with(archive, |_| read_zip(store, open()?));
        return store.quick_memo(&key, unzip).map(Some);
    }
    let first_block = head(&mut decompress(open()?)?, BLOCK).context(|| "the file is damaged")?;
    if !is_tar_header(&first_block) {
        return Ok(None);
    }
    let untar = || store.read_with(archive, |blob| read_tar(store, blob));
    store.quick_memo(&key, untar).map(Some)
}

/// Like `unpack`, but a tar archive's members outside `scope` may be left out. Writing the files
/// of a large source takes far longer than reading past them.
pub(super) fn unpack_part(store: &Store, archive: Digest, scope: &Scope) -> Result<Option<TreeId>> {
    if scope.covers("") {
        return unpack(store, archive);
    }
    // The top two levels stay, since they tell whether all lies in one folder.
    let is_wanted = |path: &str| match path.split_once('/') {
        Some((_, inner)) if inner.contains('/') => scope.touches(inner) || scope.touches(path),
        _ => true,
    };
    let untar = || store.read_with(archive, |blob| read_tar_part(store, blob, None, is_wanted));
    // A hard link to a member that was left out ends here, and so does a file that is no tar.
    match store.quick_memo(&("unpack-part", 1, archive, scope), untar) {
        Ok(tree) => Ok(Some(tree)),
        Err(_) => unpack(store, archive),
    }
}

/// The inside of a tree's only entry, if that is a folder; else the tree.
pub fn without_top_folder(store: &Store, tree: TreeId) -> Result<TreeId> {
    let top = store.directory(tree)?;
    Ok(match (top.len(), top.values().next()) {
        (1, Some(&Entry::Dir(inner))) => inner,
        _ => tree,
    })
}

fn head(reader: &mut dyn Read, size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// By the checksum, since old tars have no magic number.
fn is_tar_header(block: &[u8]) -> bool {
    block.len() == BLOCK && {
        let mut header = tar::Header::from_byte_slice(block).clone();
        let stated = header.cksum().ok();
        header.set_cksum();
        stated.is_some() && stated == header.cksum().ok()
    }
}

/// Undoes gzip, xz, bzip2 or zstd, and passes anything else through.
pub(super) fn decompress<'r>(mut reader: impl Read + 'r) -> Result<Box<dyn Read + 'r>> {
    let magic = head(&mut reader, 6)?;
    let whole = BufReader::with_capacity(64 << 10, io::Cursor::new(magic.clone()).chain(reader));
    Ok(match magic.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(whole)),
        b"\xfd7zXZ\0" => {
            use liblzma::stream::{CONCATENATED, Stream};
            let stream = Stream::new_stream_decoder(MAX_XZ_MEMORY, CONCATENATED)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(whole, stream))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(whole)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(whole)?),
        _ => Box::new(whole),
    })
}

/// A tree in the making, held to the limits.
struct Unpacked<'a> {
    store: &'a Store,
    tree: TreeBuilder<'a>,
    members: usize,
    bytes: u64,
}

impl<'a> Unpacked<'a> {
    fn new(store: &'a Store) -> Self {
        Self {
            store,
            tree: TreeBuilder::new(store),
            members: 0,
            bytes: 0,
        }
    }

    /// Counts a member before it is read, and gives its name.
    fn admit(&mut self, name: &[u8], size: u64) -> Result<String> {
        self.members += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.members > MAX_MEMBERS || self.bytes > MAX_BYTES {
            return Err(Error::failed(format!(
                "the archive is past the limit of {MAX_MEMBERS} members or {} GiB unpacked",
                MAX_BYTES >> 30
            )));
        }
        text(name)
    }

    fn content(&self, reader: impl Read, size: u64, mode: u32) -> Result<Entry> {
        let executable = mode & 0o100 != 0;
        let digest = self.store.put_reader(reader.take(size + 1), executable)?;
        if digest.size != size {
            return Err(Error::failed("it has not the size that the archive states"));
        }
        Ok(Entry::File { digest, executable })
    }
}

fn text(name: &[u8]) -> Result<String> {
    let fault = match str::from_utf8(name) {
        _ if name.len() > MAX_PATH_BYTES => {
            format!("longer than the limit of {MAX_PATH_BYTES} bytes")
        }
        Ok(name) => return Ok(name.to_owned()),
        Err(_) => "not UTF-8".to_owned(),
    };
    let start: String = String::from_utf8_lossy(name).chars().take(120).collect();
    Err(Error::failed(format!("the name {start:?} is {fault}")))
}

/// A reader that fails once it has given what was granted.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(read as u64);
        self.1.set(
            left.ok_or_else(|| io::Error::other("a header is larger than the limit of 1 MiB"))?,
        );
        Ok(read)
    }
}

/// Reads a tar archive, compressed or not.
pub fn read_tar(store: &Store, reader: impl Read) -> Result<TreeId> {
    read_tar_part(store, reader, None, |_| true)
}

/// Reads a layer of a container image. Its names may start with `/`, and its hard links may lead `below`.
pub fn read_layer(store: &Store, reader: impl Read, below: TreeId) -> Result<TreeId> {
    read_tar_part(store, reader, Some(below), |_| true)
}

fn read_tar_part(
    store: &Store,
    reader: impl Read,
    below: Option<TreeId>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<TreeId> {
    let granted = Cell::new(MAX_HEADER_BYTES);
    let plain = BufReader::with_capacity(64 << 10, decompress(reader)?);
    let mut archive = tar::Archive::new(Rationed(plain, &granted));
    let mut unpacked = Unpacked::new(store);
    let mut linkable: HashMap<String, Entry> = HashMap::new();
    for member in archive.entries()? {
        let mut member = member.context(|| "the archive is damaged")?;
        let (kind, size) = (member.header().entry_type(), member.size());
        let mut path = unpacked.admit(&member.path_bytes(), size)?;
        if below.is_some() {
            path.insert_str(0, "./");
        }
        granted.set(size + MAX_HEADER_BYTES);
        let target = text(&member.link_name_bytes().unwrap_or_default())?;
        let entry = if !is_wanted(&join(&path, "")) {
            None
        } else if kind.is_dir() || (kind.is_file() && path.ends_with('/')) {
            unpacked.tree.folder(&path)?;
            None
        } else if kind.is_symlink() {
            Some(Entry::Link(target))
        } else if kind.is_hard_link() {
            let lower = below.map(|tree| store.lookup(tree, &target)).transpose()?;
            let same = linkable
                .get(&join(&target, ""))
                .cloned()
                .or(lower.flatten());
            Some(same.ok_or_else(|| {
                Error::failed(format!(
                    "`{path}` is a hard link to `{target}`, which is not in the archive"
                ))
            })?)
        } else if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
            let mode = member.header().mode()?;
            Some(
                unpacked
                    .content(&mut member, size, mode)
                    .context(|| &path)?,
            )
        } else {
            // Devices, pipes and global headers have no place in a tree.
            None
        };
        io::copy(&mut member, &mut io::sink())?;
        granted.set(MAX_HEADER_BYTES);
        if let Some(entry) = entry {
            unpacked.tree.insert(&path, entry.clone())?;
            linkable.insert(join(&path, ""), entry);
        }
    }
    // The compression's own checksum comes after the padding.
    io::copy(&mut archive.into_inner().0.take(64 << 20), &mut io::sink())
        .context(|| "the archive is damaged")?;
    unpacked.tree.finish()
}

fn read_zip(store: &Store, file: File) -> Result<TreeId> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    let mut unpacked = Unpacked::new(store);
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        // Some Windows tools write their own separator.
        let (name, size) = (member.name()?.replace('\\', "/"), member.size());
        let path = unpacked.admit(name.as_bytes(), size)?;
        if path.ends_with('/') {
            unpacked.tree.folder(&path)?;
            continue;
        }
        let entry = if member.is_symlink() {
            Entry::Link(text(&head(&mut member, MAX_PATH_BYTES + 1)?)?)
        } else {
            let mode = member.unix_mode().unwrap_or_default();
            unpacked.content(member, size, mode).context(|| &path)?
        };
        unpacked.tree.insert(&path, entry)?;
    }
    unpacked.tree.finish()
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();

    let script = "mkdir -p t/d; echo a >t/d/a; ln t/d/a t/hard; ln -s d/a t/soft; touch t/$(printf %0120d 0)
    tar -b1 -cf gnu t; tar -b1 --posix -cf pax t; tar -czf gzip t; tar -cJf xz t; python3 -m zipfile -c zip t";
    let folder = store.workspace().unwrap();
    let made = std::process::Command::new("bash")
        .args(["-ec", script])
        .current_dir(folder.path())
        .status();
    assert!(made.unwrap().success());
    let samples = ["gnu", "pax", "gzip", "xz", "zip"]
        .map(|name| std::fs::read(folder.path().join(name)).unwrap());
    crate::fuzz::bytes(&samples, |bytes| {
        matches!(
            unpack(&store, store.put_bytes(bytes, false).unwrap()),
            Ok(Some(_))
        )
    });
}
