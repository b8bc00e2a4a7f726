//! Reads tar and zip archives straight into trees, whatever their file names say they are.
//! No member is written under its own name, so none can land outside.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};

use serde::{Deserialize, Serialize};

use super::scope::{Scope, Unusable, join};
use super::sparse;
use crate::error::{Context, Error, Result};
use crate::store::{Digest, Entry, Sha256, Store, TreeBuilder, TreeId};

const MAX_BYTES: u64 = 32 << 30;
const MAX_MEMBERS: usize = 2_000_000;
/// Long names and other extended headers are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4096;
const MAX_XZ_MEMORY: u64 = 1 << 30;
const BLOCK: usize = 512;

/// What an archive holds. Each unusable member is an empty file in `tree`.
#[derive(Serialize, Deserialize)]
pub(super) struct Content {
    pub tree: TreeId,
    pub unusable: Vec<Unusable>,
}

impl Content {
    fn whole(self) -> Result<TreeId> {
        match self.unusable.first() {
            Some(member) => Err(Error {
                help: None,
                ..member.error()
            }),
            None => Ok(self.tree),
        }
    }
}

/// The content of a stored archive, or `None` if the blob is no archive.
pub fn unpack(store: &Store, archive: Digest) -> Result<Option<TreeId>> {
    content(store, archive)?.map(Content::whole).transpose()
}

pub(super) fn is_zip(mut file: impl Read) -> Result<bool> {
    Ok(matches!(
        &head(&mut file, 4)?[..],
        b"PK\x03\x04" | b"PK\x05\x06"
    ))
}

/// As `unpack`, for a caller that may not need the unusable members.
pub(super) fn content(store: &Store, archive: Digest) -> Result<Option<Content>> {
    remembered(store, &archive, || {
        let path = store.path(archive)?;
        let open = || File::open(&path).at(&path);
        if is_zip(open()?)? {
            return read_zip(store, open()?).map(Some);
        }
        let start = head(&mut decompress(open()?)?, BLOCK).context(|| "the file is damaged")?;
        let untar = || read_tar_part(store, open()?, None, &Scope::ALL);
        is_tar_header(&start).then(untar).transpose()
    })
}

/// Like `unpack`, where `scope` starts inside the archive's top folder. A tar archive's members
/// outside it may be left out: writing the files of a large source takes far longer than reading
/// past them.
pub(super) fn unpack_part(store: &Store, archive: Digest, scope: &Scope) -> Result<Option<TreeId>> {
    let untar = || store.read_with(archive, |blob| read_tar_part(store, blob, None, scope));
    let part = || remembered(store, &(archive, scope), || untar().map(Some));
    let content = match (!scope.covers("")).then(part) {
        Some(Ok(Some(part))) if part.unusable.is_empty() => Some(part),
        // A hard link to a member that was left out ends here, and so does a file that is no tar.
        _ => content(store, archive)?,
    };
    let usable = |content: Content| {
        let (top, _) = top_folder(store, content.tree)?;
        (scope.refuse_kept(&top, &content.unusable)).map(|()| content.tree)
    };
    content.map(usable).transpose()
}

fn remembered(
    store: &Store,
    what: &impl Serialize,
    read: impl FnOnce() -> Result<Option<Content>>,
) -> Result<Option<Content>> {
    const KIND: &str = "archives";
    let key = Sha256::of_json(&(1, what))?;
    let known = || {
        let known = store.record::<Option<Content>>(KIND, key);
        known.filter(|known| (known.iter()).all(|content| store.seems_whole(content.tree)))
    };
    if let Some(content) = known() {
        return Ok(content);
    }
    let _only_reader = store.lock(&format!("archive-{key}"), || {})?;
    if let Some(content) = known() {
        return Ok(content);
    }
    let content = read()?;
    store.set_record(KIND, key, &content).map(|()| content)
}

/// The name and the inside of a tree's only entry, if that is a folder; else no name and the tree.
pub(super) fn top_folder(store: &Store, tree: TreeId) -> Result<(String, TreeId)> {
    let top = store.directory(tree)?;
    Ok(match (top.len(), top.first_key_value()) {
        (1, Some((name, &Entry::Dir(inner)))) => (name.clone(), inner),
        _ => (String::new(), tree),
    })
}

pub fn without_top_folder(store: &Store, tree: TreeId) -> Result<TreeId> {
    Ok(top_folder(store, tree)?.1)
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
pub fn decompress<'r>(mut reader: impl Read + 'r) -> Result<Box<dyn Read + 'r>> {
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
    unusable: Vec<Unusable>,
    members: usize,
    bytes: u64,
}

impl<'a> Unpacked<'a> {
    fn new(store: &'a Store) -> Self {
        Self {
            store,
            tree: TreeBuilder::new(store),
            unusable: Vec::new(),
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
        let text = String::from_utf8_lossy(name).into_owned();
        if name.len() > MAX_PATH_BYTES {
            let start: String = text.chars().take(120).collect();
            return Err(Error::failed(format!(
                "the name {start:?} is longer than the limit of {MAX_PATH_BYTES} bytes"
            )));
        }
        if text.as_bytes() != name {
            self.unusable.push(Unusable::not_utf8(&join(&text, "")));
        }
        Ok(text)
    }

    fn file(&self, reader: impl Read, size: u64, mode: u32) -> Result<Entry> {
        let executable = mode & 0o100 != 0;
        let digest = self.store.put_reader(reader.take(size + 1), executable)?;
        if digest.size != size {
            return Err(Error::failed("it has not the size that the archive states"));
        }
        Ok(Entry::File { digest, executable })
    }

    fn link(&mut self, path: &str, target: &[u8]) -> Result<Entry> {
        match str::from_utf8(target) {
            Ok(text) if (1..=MAX_PATH_BYTES).contains(&text.len()) && !text.contains('\0') => {
                Ok(Entry::Link(text.to_owned()))
            }
            _ => self.refuse(
                path,
                "is a link whose target is empty, too long or not UTF-8",
            ),
        }
    }

    /// Notes an unusable member, and gives the empty file that stands for it.
    fn refuse(&mut self, path: &str, cause: impl Into<String>) -> Result<Entry> {
        self.unusable.push(Unusable::new(&join(path, ""), cause));
        self.file(io::empty(), 0, 0)
    }

    fn finish(self) -> Result<Content> {
        let (tree, unusable) = (self.tree.finish()?, self.unusable);
        Ok(Content { tree, unusable })
    }
}

/// A reader that fails once it has given its allowance, which grows with each member.
struct Limited<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Limited<'_, R> {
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
    read_tar_part(store, reader, None, &Scope::ALL)?.whole()
}

/// Reads a layer of a container image. Its names may start with `/`, and its hard links may lead `below`.
pub fn read_layer(store: &Store, reader: impl Read, below: TreeId) -> Result<TreeId> {
    read_tar_part(store, reader, Some(below), &Scope::ALL)?.whole()
}

fn read_tar_part(
    store: &Store,
    reader: impl Read,
    below: Option<TreeId>,
    scope: &Scope,
) -> Result<Content> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let plain = BufReader::with_capacity(64 << 10, decompress(reader)?);
    let mut archive = tar::Archive::new(Limited(plain, &allowance));
    let mut unpacked = Unpacked::new(store);
    for member in archive.entries()? {
        let mut member = member.context(|| "the archive is damaged")?;
        let (kind, stored_size) = (member.header().entry_type(), member.size());
        let sparse = sparse::Header::of(&mut member).context(|| "the archive is damaged")?;
        let size = sparse.as_ref().map_or(stored_size, |sparse| sparse.size);
        let name = sparse.as_ref().and_then(|sparse| sparse.name.clone());
        let name = name.unwrap_or_else(|| member.path_bytes().into_owned());
        let mut path = unpacked.admit(&name, size.max(stored_size))?;
        if below.is_some() {
            path.insert_str(0, "./");
        }
        allowance.set(stored_size + MAX_HEADER_BYTES);
        let target = member.link_name_bytes().unwrap_or_default().into_owned();
        let entry = match kind.as_byte() {
            // Global headers, volume labels, devices and pipes have no place in a tree.
            b'g' | b'V' | b'3' | b'4' | b'6' => None,
            _ if is_skipped(&path, scope, &mut unpacked.tree) => None,
            // The second is a folder of one of GNU's incremental archives.
            b'5' | b'D' => unpacked.tree.folder(&path).map(|()| None)?,
            b'0' if path.ends_with('/') => unpacked.tree.folder(&path).map(|()| None)?,
            b'2' => Some(unpacked.link(&path, &target)?),
            b'1' => {
                let target = String::from_utf8_lossy(&target);
                let lower = below.map(|tree| store.lookup(tree, &target)).transpose()?;
                let same = unpacked.tree.inserted(&join(&target, ""));
                let cause = format!("is a hard link to `{target}`, which is not in the archive");
                Some(match same.or(lower.flatten()) {
                    Some(same) => same,
                    None => unpacked.refuse(&path, cause)?,
                })
            }
            // Plain, contiguous, and sparse in GNU's own format, which the tar library expands.
            b'0' | b'7' | b'S' => {
                let mode = member.header().mode()?;
                let file = match sparse {
                    None => unpacked.file(&mut member, size, mode),
                    Some(sparse) if sparse.is_supported => sparse::expand(&mut member, size)
                        .and_then(|content| unpacked.file(content, size, mode)),
                    Some(_) => unpacked.refuse(&path, "is a sparse file in a format before 1.0"),
                };
                Some(file.context(|| &path)?)
            }
            other => {
                let cause = format!("has the unknown type {:?}", char::from(other));
                Some(unpacked.refuse(&path, cause)?)
            }
        };
        io::copy(&mut member, &mut io::sink())?;
        allowance.set(MAX_HEADER_BYTES);
        if let Some(entry) = entry {
            unpacked.tree.insert(&path, entry)?;
        }
    }
    // The compression's own checksum comes after the padding.
    io::copy(&mut archive.into_inner().0.take(64 << 20), &mut io::sink())
        .context(|| "the archive is damaged")?;
    unpacked.finish()
}

/// Whether a member is outside `scope`, both with and without a top folder. The top two levels
/// stay, since they tell whether all lies in one folder.
fn is_skipped(path: &str, scope: &Scope, tree: &mut TreeBuilder<'_>) -> bool {
    let path = join(path, "");
    let Some((top, inner)) = path.split_once('/') else {
        return false;
    };
    if !inner.contains('/') || scope.touches(inner) || scope.touches(&path) {
        return false;
    }
    // Fails only if the hole is a file at the second level, which is then there already.
    let _ = (scope.hole_around(inner)).map(|hole| tree.folder(&join(top, hole)));
    true
}

fn read_zip(store: &Store, file: File) -> Result<Content> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    let mut unpacked = Unpacked::new(store);
    for index in 0..archive.len() {
        let listed = archive.by_index_raw(index)?;
        // Some Windows tools write their own separator.
        let (name, size) = (listed.name()?.replace('\\', "/"), listed.size());
        drop(listed);
        let path = unpacked.admit(name.as_bytes(), size)?;
        if path.ends_with('/') {
            unpacked.tree.folder(&path)?;
            continue;
        }
        let entry = match archive.by_index(index) {
            Err(error) => unpacked.refuse(&path, format!("cannot be unpacked: {error}"))?,
            Ok(mut member) if member.is_symlink() => {
                unpacked.link(&path, &head(&mut member, MAX_PATH_BYTES + 1)?)?
            }
            Ok(member) => {
                let mode = member.unix_mode().unwrap_or_default();
                unpacked.file(member, size, mode).context(|| &path)?
            }
        };
        unpacked.tree.insert(&path, entry)?;
    }
    unpacked.finish()
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();

    let script = "mkdir -p t/d; echo a >t/d/a; ln t/d/a t/hard; ln -s d/a t/soft; touch t/$(printf %0120d 0)
    tar -b1 -cf gnu t; truncate -s 9000 t/s; echo >>t/s; tar -b1 --posix -Scf pax t; tar -czf gzip t; tar -cJf xz t; python3 -m zipfile -c zip t";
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
