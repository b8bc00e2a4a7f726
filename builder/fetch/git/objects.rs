//! Copies a commit's objects into the store through one `git cat-file`.
//! Each git tree is converted once, so a further revision costs only the folders that it changes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;

use serde::{Deserialize, Serialize};

use super::{Repository, lfs};
use crate::error::{Context, Error, Result};
use crate::fetch::Scope;
use crate::fetch::scope::join;
use crate::store::{Directory, Entry, Sha256, Store, TreeId};

const MAX_DEPTH: usize = 256;

/// A tree as git holds it, and the places in it that stand for content kept elsewhere.
#[derive(Serialize, Deserialize)]
pub struct Converted {
    pub tree: TreeId,
    /// Paths and commits. Each is an empty folder in `tree`.
    pub submodules: Vec<(String, String)>,
    /// Files that read as LFS pointers.
    pub pointers: Vec<(String, lfs::Pointer)>,
}

pub fn read(repository: &Repository<'_>, commit: &str, scope: &Scope) -> Result<Converted> {
    let mut git = repository.git().args(["cat-file", "--batch"]).spawn()?;
    // Unread, this pipe could fill up and stall git.
    drop(git.stderr.take());
    let output = git.stdout.take().map(BufReader::new);
    let mut reader = Reader {
        store: repository.fetcher.store,
        output: output.ok_or_else(|| Error::failed("git has no output"))?,
        git,
        scope,
        id_bytes: commit.len() / 2,
    };
    let top = repository
        .git()
        .args(["rev-parse", &format!("{commit}^{{tree}}")])
        .text()?;
    reader
        .folder(&top, "", 0)
        .context(|| format!("commit {commit} of {}", repository.name()))
}

struct Reader<'a> {
    store: &'a Store,
    git: Child,
    output: BufReader<std::process::ChildStdout>,
    scope: &'a Scope,
    id_bytes: usize,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}

impl Reader<'_> {
    fn folder(&mut self, id: &str, path: &str, depth: usize) -> Result<Converted> {
        if depth > MAX_DEPTH {
            return Err(Error::failed(format!(
                "folders nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let (key, whole) = (Sha256::of(format!("1 {id}")), self.scope.covers(path));
        if whole
            && let Some(known) = self.store.record::<Converted>("git-trees", key)
            && self.store.seems_whole(known.tree)
        {
            return Ok(known);
        }
        let (mut directory, mut submodules, mut pointers) =
            (Directory::new(), Vec::new(), Vec::new());
        for (mode, name, id) in
            children(&self.bytes(id)?, self.id_bytes).context(|| format!("folder `{path}`"))?
        {
            let inner = join(path, &name);
            if !self.scope.touches(&inner) || name.eq_ignore_ascii_case(".git") {
                continue;
            }
            let entry = match mode & 0o170_000 {
                0o040_000 => {
                    let child = self.folder(&id, &inner, depth + 1)?;
                    submodules.extend(
                        child
                            .submodules
                            .into_iter()
                            .map(|(path, id)| (join(&name, &path), id)),
                    );
                    pointers.extend(
                        child
                            .pointers
                            .into_iter()
                            .map(|(path, to)| (join(&name, &path), to)),
                    );
                    Entry::Dir(child.tree)
                }
                0o160_000 => {
                    submodules.push((name.clone(), id));
                    Entry::Dir(self.store.put_directory(&Directory::new())?)
                }
                0o120_000 => Entry::Link(String::from_utf8(self.bytes(&id)?).context(|| &inner)?),
                _ => {
                    let (store, executable) = (self.store, mode & 0o100 != 0);
                    let digest = self.object(&id, |content, size| {
                        if size > lfs::MAX_POINTER_BYTES {
                            return store.put_reader(content, executable);
                        }
                        let bytes = read_all(content)?;
                        pointers.extend(
                            lfs::Pointer::parse(&bytes, executable).map(|to| (name.clone(), to)),
                        );
                        store.put_bytes(&bytes, executable)
                    });
                    Entry::File {
                        digest: digest.context(|| &inner)?,
                        executable,
                    }
                }
            };
            directory.insert(name, entry);
        }
        let tree = self.store.put_directory(&directory)?;
        let converted = Converted {
            tree,
            submodules,
            pointers,
        };
        if whole {
            self.store.set_record("git-trees", key, &converted)?;
        }
        Ok(converted)
    }

    fn bytes(&mut self, id: &str) -> Result<Vec<u8>> {
        self.object(id, |content, _| read_all(content))
    }

    fn object<T>(
        &mut self,
        id: &str,
        take: impl FnOnce(&mut dyn Read, u64) -> Result<T>,
    ) -> Result<T> {
        let missing = || {
            Error::failed(format!("git cannot read the object {id}"))
                .help("`git fsck` checks the repository")
        };
        let input = self.git.stdin.as_mut().ok_or_else(missing)?;
        input
            .write_all(format!("{id}\n").as_bytes())
            .map_err(|_| missing())?;
        // The answer is `ID TYPE SIZE`, the content and a line end; or else `ID missing`.
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let size = header
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse().ok());
        let size = size.ok_or_else(missing)?;
        let taken = take(&mut self.output.by_ref().take(size), size)?;
        self.output.read_exact(&mut [0]).map_err(|_| missing())?;
        Ok(taken)
    }
}

fn read_all(content: &mut dyn Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The mode, name and id of each entry. A tree object is a run of `MODE NAME\0` and a raw id.
fn children(mut object: &[u8], id_bytes: usize) -> Result<Vec<(u32, String, String)>> {
    let malformed = || Error::failed("git's tree object is malformed");
    let mut children = Vec::new();
    while let Some(end) = object.iter().position(|&byte| byte == 0) {
        let head = str::from_utf8(&object[..end]).map_err(|_| {
            Error::failed(format!(
                "the name in {:?} is not UTF-8",
                String::from_utf8_lossy(&object[..end])
            ))
        })?;
        let (mode, name) = head.split_once(' ').ok_or_else(malformed)?;
        let (id, rest) = object[end + 1..]
            .split_at_checked(id_bytes)
            .ok_or_else(malformed)?;
        children.push((
            u32::from_str_radix(mode, 8)?,
            name.to_owned(),
            hex::encode(id),
        ));
        object = rest;
    }
    Ok(children)
}

#[cfg(test)]
#[test]
fn fuzzed() {
    crate::fuzz::bytes(&[b"100644 a\0abcd40000 b c\0efgh"], |object| {
        children(object, 4).is_ok()
    });
}
