//! Lays conda packages over each other as a client would link them: with the build's prefix
//! replaced, and `noarch` Python packages moved to their interpreter. Link scripts are not run.

use regex::bytes::{Captures, NoExpand, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::fetch::archive;
use crate::fetch::times::{self, Times};
use crate::store::{Digest, Entry, Store, TreeBuilder, TreeId};

pub struct Package {
    /// Its files, and its metadata under `info`.
    tree: TreeId,
    index: Index,
}

/// `info/index.json`
#[derive(Default, Deserialize)]
struct Index {
    name: String,
    version: String,
    python_site_packages_path: Option<String>,
}

/// `info/paths.json`
#[derive(Default, Deserialize)]
struct Paths {
    paths: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "_path")]
    path: String,
    prefix_placeholder: Option<String>,
    file_mode: Option<FileMode>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FileMode {
    Text,
    Binary,
}

/// `info/link.json`
#[derive(Default, Deserialize)]
struct Link {
    noarch: Option<Noarch>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Noarch {
    Python {
        #[serde(default)]
        entry_points: Vec<String>,
    },
    #[serde(other)]
    Generic,
}

/// A package is a `.tar.bz2`, or a `.conda`, which is a zip file of two tarballs.
fn tarballs(store: &Store, download: Digest) -> Result<Vec<Digest>> {
    if !archive::is_zip(std::fs::File::open(store.path(download)?)?)? {
        return Ok(vec![download]);
    }
    let tree = archive::unpack(store, download)?;
    let tree = tree.ok_or_else(|| Error::failed("it is no archive"))?;
    let files = store.files(tree)?.into_iter();
    let inner = files.filter_map(|(name, file)| name.ends_with(".tar.zst").then_some(file));
    Ok(inner.collect())
}

pub fn times(store: &Store, download: Digest) -> Result<Times> {
    let mut all = Times::new();
    for tarball in tarballs(store, download)? {
        all.extend(store.read_with(tarball, |blob| times::in_tar(blob))?);
    }
    Ok(all)
}

impl Package {
    pub fn unpack(store: &Store, download: Digest) -> Result<Self> {
        let mut whole = TreeBuilder::new(store);
        for tarball in tarballs(store, download)? {
            // Not `archive::unpack`: a package that only depends on others has an empty tarball.
            let part = store.read_with(tarball, |blob| archive::read_tar(store, blob))?;
            whole.overlay("", part)?;
        }
        let tree = whole.finish()?;
        let index = info(store, tree, "index.json")?;
        Ok(Self { tree, index })
    }

    /// Its files without `info`, with `prefix` in place of the one that it was built under.
    fn relocated(&self, store: &Store, prefix: &str) -> Result<TreeId> {
        let mut files = TreeBuilder::from_tree(store, self.tree);
        files.remove("info")?;
        for listed in info::<Paths>(store, self.tree, "paths.json")?.paths {
            if let Some(placeholder) = &listed.prefix_placeholder
                && let Some(Entry::File { digest, executable }) =
                    store.lookup(self.tree, &listed.path)?
            {
                let mode = listed.file_mode.unwrap_or(FileMode::Text);
                let content = replace_prefix(&store.bytes(digest)?, mode, placeholder, prefix);
                files.file(&listed.path, content.context(|| &listed.path)?, executable)?;
            }
        }
        files.finish()
    }

    /// Where the modules of this package go, if it is Python itself.
    fn site_packages(&self) -> Option<String> {
        let index = Some(&self.index).filter(|index| index.name == "python")?;
        let minor: Vec<&str> = index.version.split('.').take(2).collect();
        let usual = format!("lib/python{}/site-packages", minor.join("."));
        Some(index.python_site_packages_path.clone().unwrap_or(usual))
    }
}

fn info<T: DeserializeOwned + Default>(store: &Store, tree: TreeId, name: &str) -> Result<T> {
    match store.read(tree, &format!("info/{name}"))? {
        Some(json) => serde_json::from_slice(&json).context(|| format!("info/{name}")),
        None => Ok(T::default()),
    }
}

pub fn link(store: &Store, packages: &[Package], prefix: &str) -> Result<TreeId> {
    let site_packages = packages.iter().find_map(Package::site_packages);
    let mut environment = TreeBuilder::new(store);
    for package in packages {
        let mut add = || -> Result<()> {
            let files = package.relocated(store, prefix)?;
            let noarch = info::<Link>(store, package.tree, "link.json")?.noarch;
            let (Some(Noarch::Python { entry_points }), Some(modules)) = (noarch, &site_packages)
            else {
                return environment.overlay("", files);
            };
            let mut rest = TreeBuilder::from_tree(store, files);
            for (from, to) in [("site-packages", &**modules), ("python-scripts", "bin")] {
                if let Some(folder) = store.subtree(files, from)? {
                    environment.overlay(to, folder)?;
                    rest.remove(from)?;
                }
            }
            for (name, script) in entry_points
                .iter()
                .filter_map(|line| entry_point(line, prefix))
            {
                environment.file(&format!("bin/{name}"), script, true)?;
            }
            environment.overlay("", rest.finish()?)
        };
        add().context(|| &package.index.name)?;
    }
    environment.finish()
}

/// The name and the script of `NAME = MODULE:FUNCTION`.
fn entry_point<'t>(line: &'t str, prefix: &str) -> Option<(&'t str, String)> {
    let (name, callee) = line.split_once('=')?;
    let (module, function) = callee.trim().split_once(':')?;
    let imported = function.split('.').next()?;
    let script = format!(
        "#!{prefix}/bin/python\nimport sys\nfrom {module} import {imported}\n\
         if __name__ == \"__main__\":\n    sys.exit({function}())\n"
    );
    Some((name.trim(), script))
}

fn replace_prefix(
    content: &[u8],
    mode: FileMode,
    placeholder: &str,
    prefix: &str,
) -> Result<Vec<u8>> {
    let quoted = regex::escape(placeholder);
    let finder = Regex::new(&quoted)?;
    let replaced = |text: &[u8]| {
        finder
            .replace_all(text, NoExpand(prefix.as_bytes()))
            .into_owned()
    };
    match mode {
        FileMode::Text => Ok(replaced(content)),
        FileMode::Binary if prefix.len() > placeholder.len() => Err(Error::failed(format!(
            "it has no room for the path {prefix}; give the input a shorter name"
        ))),
        // Each C string is padded to its old length, so that nothing after it moves.
        FileMode::Binary => Ok(Regex::new(&format!(r"{quoted}(?-u:[^\x00])*"))?
            .replace_all(content, |string: &Captures| {
                let mut padded = replaced(&string[0]);
                padded.resize(string[0].len(), 0);
                padded
            })
            .into_owned()),
    }
}

#[cfg(test)]
#[test]
fn a_binary_keeps_its_offsets_and_text_closes_up() {
    let content = b"\xff/long/a:/long/b\0x/long\0end";
    let replace = |mode, prefix| replace_prefix(content, mode, "/long", prefix);
    assert_eq!(
        replace(FileMode::Binary, "/$0").unwrap(),
        b"\xff/$0/a:/$0/b\0\0\0\0\0x/$0\0\0\0end"
    );
    assert_eq!(
        replace(FileMode::Text, "/p").unwrap(),
        b"\xff/p/a:/p/b\0x/p\0end"
    );
    assert!(replace(FileMode::Binary, "/longer").is_err());
}
