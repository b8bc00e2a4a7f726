//! Reads `Cargo.lock`, in all four of its versions, into the packages that must be downloaded.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::store::Sha256;

/// The largest workspaces lock a few thousand packages.
const MAX_PACKAGES: usize = 20_000;
const NEWEST_VERSION: u32 = 4;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub origin: Origin,
    /// Of the `.crate` file. Packages from git have none.
    pub checksum: Option<Sha256>,
}

impl Package {
    pub fn folder(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Origin {
    CratesIo,
    /// The address of the index, as Cargo's configuration spells it.
    Registry(String),
    Git {
        url: String,
        /// `branch`, `tag` or `rev`, and its value.
        reference: Option<(String, String)>,
        commit: String,
    },
}

impl Origin {
    fn parse(source: &str) -> Result<Self> {
        match source.split_once('+') {
            Some(("registry", index)) if index.ends_with("/rust-lang/crates.io-index") => {
                Ok(Self::CratesIo)
            }
            Some(("registry", index)) => Ok(Self::Registry(index.to_owned())),
            Some(("sparse", _)) => Ok(Self::Registry(source.to_owned())),
            Some(("git", address)) => {
                let mut url = Url::parse(address)?;
                let commit = url
                    .fragment()
                    .ok_or_else(|| Error::failed("its source names no commit"))?
                    .to_owned();
                let reference = url
                    .query_pairs()
                    .find(|(key, _)| ["branch", "tag", "rev"].contains(&&**key))
                    .map(|(key, value)| (key.into_owned(), value.into_owned()));
                url.set_fragment(None);
                url.set_query(None);
                Ok(Self::Git {
                    url: url.into(),
                    reference,
                    commit,
                })
            }
            _ => Err(Error::failed(format!(
                "its source `{source}` is neither a registry nor a git repository"
            ))),
        }
    }

    /// The keys that name it, with `index_key` for the address of a registry.
    pub fn keys(&self, index_key: &str) -> toml::Table {
        let pairs = match self {
            Self::CratesIo => vec![],
            Self::Registry(index) => vec![(index_key, index)],
            Self::Git { url, reference, .. } => std::iter::once(("git", url))
                .chain(reference.iter().map(|(key, value)| (&**key, value)))
                .collect(),
        };
        pairs
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.as_str().into()))
            .collect()
    }
}

#[derive(Deserialize)]
struct Typed {
    version: Option<u32>,
    #[serde(default)]
    package: Vec<TypedPackage>,
    /// Where the first version keeps the checksums.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct TypedPackage {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

/// The packages of a lock, less those that lie in the workspace's own folders.
pub fn packages(text: &str) -> Result<Vec<Package>> {
    let typed: Typed = toml::from_str(text)?;
    if let Some(version) = typed.version.filter(|&version| version > NEWEST_VERSION) {
        return Err(Error::failed(format!(
            "it has version {version}, and this builder knows those up to {NEWEST_VERSION}"
        )));
    }
    if typed.package.len() > MAX_PACKAGES {
        return Err(Error::failed(format!(
            "it has more than {MAX_PACKAGES} packages"
        )));
    }
    let sourced = typed
        .package
        .iter()
        .filter_map(|package| Some((package, package.source.as_deref()?)));
    sourced
        .map(|(package, source)| {
            check(package, source, &typed.metadata)
                .context(|| format!("package `{}`", package.name))
        })
        .collect()
}

fn check(
    package: &TypedPackage,
    source: &str,
    metadata: &BTreeMap<String, String>,
) -> Result<Package> {
    let TypedPackage { name, version, .. } = package;
    let fits = |text: &str| {
        text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && text
                .chars()
                .all(|c| c.is_alphanumeric() || "._+-".contains(c))
    };
    if !fits(name) || !fits(version) {
        return Err(Error::failed(format!(
            "{name:?} and {version:?} are not the name and the version of a crate"
        )));
    }
    let origin = Origin::parse(source)?;
    let checksum = match origin {
        Origin::Git { .. } => None,
        _ => Some(
            package
                .checksum
                .as_ref()
                .or_else(|| metadata.get(&format!("checksum {name} {version} ({source})")))
                .ok_or_else(|| Error::failed("it has no checksum"))?
                .parse()?,
        ),
    };
    Ok(Package {
        name: name.clone(),
        version: version.clone(),
        origin,
        checksum,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUM: &str = "4a5f13b858c8d314ee3e8f639011f7ccefe71f97f96e50151fb991f267928e2c";

    fn lock(source: &str, rest: &str) -> String {
        format!(
            "[[package]]\nname = 'app'\nversion = '0.1.0'\n\n\
             [[package]]\nname = 'dep'\nversion = '1.0.0+x'\nsource = '{source}'\n{rest}"
        )
    }

    #[test]
    fn old_and_new_locks_agree_however_they_were_saved() {
        let source = "sparse+https://crates.example/index/";
        let new = lock(source, &format!("checksum = '{SUM}'\n"));
        let old = lock(
            source,
            &format!("[metadata]\n'checksum dep 1.0.0+x ({source})' = '{SUM}'\n"),
        );
        let expected = [Package {
            name: "dep".into(),
            version: "1.0.0+x".into(),
            origin: Origin::Registry(source.into()),
            checksum: SUM.parse().ok(),
        }];
        let windows = format!("\u{feff}{}", new.replace('\n', "\r\n"));
        for text in [new, old, windows] {
            assert_eq!(packages(&text).unwrap(), expected);
        }
    }

    #[test]
    fn a_git_source_is_taken_apart() {
        let found = packages(&lock("git+https://git.example/a?branch=fix%2F1#abc", "")).unwrap();
        let expected = Origin::Git {
            url: "https://git.example/a".into(),
            reference: Some(("branch".into(), "fix/1".into())),
            commit: "abc".into(),
        };
        assert_eq!(found[0].origin, expected);
    }

    #[test]
    fn faults_are_named() {
        let registry = "registry+https://crates.example/index";
        for (text, cause) in [
            (lock(registry, ""), "package `dep`: it has no checksum"),
            (lock("git+https://git.example/a", ""), "names no commit"),
            (lock("svn+x", ""), "neither a registry nor"),
            (
                lock(registry, "").replace("'dep'", "'../x'"),
                "not the name",
            ),
            (format!("version = 9\n{}", lock(registry, "")), "version 9"),
            ("<<<<<<< HEAD\n".to_owned(), "line 1"),
        ] {
            let message = packages(&text).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn fuzzed() {
        let locks = [
            lock(
                "sparse+https://crates.example/index/",
                &format!("checksum = '{SUM}'\n"),
            ),
            lock(
                &format!("git+https://git.example/a.git?branch=a%2Fb#{}", &SUM[..40]),
                "",
            ),
        ];
        crate::fuzz::text(&locks, |text| packages(text).is_ok());
    }
}
