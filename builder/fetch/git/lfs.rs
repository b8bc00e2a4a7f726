//! Puts the content of Git LFS files in place of their pointers, checked against the pointer's hash.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Git, Repository};
use crate::error::{Context, Error, Result};
use crate::store::{Digest, Entry, TreeBuilder};
use crate::threads::side_by_side;

/// The limit that the LFS specification sets.
pub const MAX_POINTER_BYTES: u64 = 1024;
const FIRST_LINE: &str = "version https://git-lfs.github.com/spec/v1\n";

#[derive(Serialize, Deserialize)]
pub struct Pointer {
    digest: Digest,
    executable: bool,
}

impl Pointer {
    pub fn parse(bytes: &[u8], executable: bool) -> Option<Self> {
        let text = str::from_utf8(bytes.strip_prefix(FIRST_LINE.as_bytes())?).ok()?;
        let field = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let digest = Digest {
            sha256: field("oid sha256:")?.parse().ok()?,
            size: field("size ")?.parse().ok()?,
        };
        Some(Self { digest, executable })
    }
}

pub fn fill(
    repository: &Repository<'_>,
    commit: &str,
    pointers: &[(String, Pointer)],
    tree: &mut TreeBuilder<'_>,
) -> Result<()> {
    if pointers.is_empty() {
        return Ok(());
    }
    let store = repository.fetcher.store;
    let workspace = store.workspace()?;
    let pointers = filtered(
        repository,
        commit,
        pointers,
        &workspace.path().join("index"),
    )?;

    // git-lfs writes hooks and settings into the repository that it runs in, so it gets its own.
    let scratch = workspace.path();
    let url = repository.upstream().unwrap_or_else(|| repository.name());
    Git::at(scratch)
        .args(["init", "-q", "--template="])
        .text()?;
    Git::at(scratch)
        .args(["config", "--", "remote.origin.url", &url])
        .text()?;
    if let Ok(settings) = repository
        .git()
        .args(["cat-file", "blob", &format!("{commit}:.lfsconfig")])
        .input(&[])
    {
        std::fs::write(scratch.join(".lfsconfig"), settings).at(scratch)?;
    }

    let objects = repository.common_folder()?.join("lfs/objects");
    side_by_side(&pointers, |&(path, Pointer { digest, executable })| {
        let hex = digest.sha256.to_string();
        let local = || {
            let file = File::open(objects.join(&hex[..2]).join(&hex[2..4]).join(&hex)).ok()?;
            store.put_reader(file, *executable).ok()
        };
        if store.has(*digest) || local() == Some(*digest) {
            return Ok(());
        }
        download(repository, scratch, &url, *digest).context(|| format!("LFS file `{path}`"))
    })?;
    for &(ref path, Pointer { digest, executable }) in pointers {
        tree.insert(path, Entry::File { digest, executable })?;
    }
    Ok(())
}

/// The pointers that `.gitattributes` hands to LFS. Any other is a plain file that looks like one.
fn filtered<'p>(
    repository: &Repository<'_>,
    commit: &str,
    pointers: &'p [(String, Pointer)],
    index: &Path,
) -> Result<Vec<&'p (String, Pointer)>> {
    let git = || {
        let settings = [
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.attributesFile=/dev/null",
        ];
        repository.git().env("GIT_INDEX_FILE", index).args(settings)
    };
    git().args(["read-tree", commit]).text()?;
    let paths: String = pointers.iter().flat_map(|(path, _)| [path, "\0"]).collect();
    let answer = git()
        .args(["check-attr", "--cached", "--stdin", "-z", "filter"])
        .input(paths.as_bytes())?;
    // Three fields for each path, in order: the path, the attribute and its value.
    let values = answer.split(|&byte| byte == 0).skip(2).step_by(3);
    Ok(pointers
        .iter()
        .zip(values)
        .filter(|(_, value)| *value == b"lfs")
        .map(|(pointer, _)| pointer)
        .collect())
}

fn download(repository: &Repository<'_>, scratch: &Path, url: &str, digest: Digest) -> Result<()> {
    let mut git = Git::at(scratch)
        .with_credentials(repository.fetcher.settings, url)?
        .ending_with_us()
        .env("GIT_LFS_SKIP_SMUDGE", "0")
        .args([
            "-c",
            "lfs.fetchinclude=",
            "-c",
            "lfs.fetchexclude=",
            "lfs",
            "smudge",
        ])
        .spawn()?;
    if let Some(mut input) = git.stdin.take() {
        // If git-lfs is missing, git's own words below say so.
        let _ = write!(
            input,
            "{FIRST_LINE}oid sha256:{}\nsize {}\n",
            digest.sha256, digest.size
        );
    }
    let content = git.stdout.take();
    let (stored, ended) = std::thread::scope(|threads| {
        let stored = threads.spawn(|| {
            repository.fetcher.store.put_with(false, |out| {
                content
                    .map(|mut content| io::copy(&mut content, out))
                    .transpose()?;
                Ok(())
            })
        });
        let ended = git.wait_with_output();
        (stored.join(), ended)
    });
    if stored.map_err(|_| Error::failed("reading from git-lfs failed"))?? == digest {
        return Ok(());
    }
    let said = ended?.stderr;
    let said = String::from_utf8_lossy(&said);
    Err(Error::failed(format!(
        "git-lfs did not deliver the object {}",
        digest.sha256
    ))
    .excerpt(said.lines().take(8).collect::<Vec<_>>().join("\n"))
    .help("git-lfs must be installed, and the repository's LFS server must hold the object"))
}

#[cfg(test)]
#[test]
fn fuzzed() {
    let pointer = format!(
        "{FIRST_LINE}oid sha256:{}\nsize 12\n",
        crate::store::Sha256::of("x")
    );
    crate::fuzz::bytes(&[pointer], |bytes| Pointer::parse(bytes, false).is_some());
}
