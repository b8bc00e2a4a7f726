//! Recipes: finding the file, and reading it into one checked `Target` per triple.

mod bootstrap;
mod build;
mod bundled;
mod cargo;
mod changes;
mod cmake;
mod compare;
mod dist;
mod glibc;
mod image;
mod make;
mod meson;
mod modes;
mod optimize;
mod options;
mod platform;
mod project;
mod require;
mod resolve;
mod rustc;
mod scalars;
mod schema;
mod source;
mod spec;
#[cfg(test)]
mod tests;
mod triple;
mod tune;
mod workload;
mod workspace;

use std::path::{Path, PathBuf};

pub use bootstrap::*;
pub use build::*;
pub use cargo::*;
pub use changes::SCHEMA;
pub use cmake::*;
pub use compare::{FEWEST_ROUNDS, MOST_ROUNDS, Percent, Sampling};
pub use dist::*;
pub use image::*;
pub use make::*;
pub use meson::*;
pub use optimize::Optimize;
pub use platform::*;
pub use project::*;
pub use require::*;
pub use resolve::Choices;
pub use rustc::*;
pub use scalars::*;
pub use schema::json_schema;
pub use source::{Origin, Source};
pub use spec::*;
pub use triple::*;
pub use tune::Candidate;
pub use workload::*;
pub use workspace::*;

use crate::error::{Context, Error, Result, suggest};
use crate::store::{Store, Vendored};
use crate::yaml;

#[derive(Debug, Clone)]
pub struct Recipe {
    /// The file or bundled name as the user gave it, for the commands that messages propose.
    pub argument: PathBuf,
    pub file: PathBuf,
    /// Where relative paths start. Absolute.
    pub folder: PathBuf,
    pub lock_file: PathBuf,
    /// Another lock, whose pins count in place of those in `lock_file`.
    pub pins_from: Option<PathBuf>,
    /// The options that are on.
    pub options: Vec<String>,
    pub targets: Vec<Target>,
}

impl Recipe {
    pub fn pins(&self) -> &Path {
        self.pins_from.as_ref().unwrap_or(&self.lock_file)
    }

    pub fn usual_vendor(&self) -> PathBuf {
        self.argument.with_extension("vendor")
    }

    /// Takes downloads from the `named` vendor folder, or else from the usual one if it is there.
    pub fn use_vendor(&mut self, named: Option<PathBuf>, store: &Store) -> Result<()> {
        let usual =
            || Some(self.usual_vendor()).filter(|folder| folder.join(Vendored::LIST).exists());
        let Some(folder) = named.or_else(usual) else {
            return Ok(());
        };
        // A bundled recipe's lock is the store's, and knows nothing of this folder.
        if !self.lock_file.exists() || self.lock_file.starts_with(store.root()) {
            self.pins_from = Some(folder.join(Vendored::LOCK)).filter(|lock| lock.exists());
        }
        store.use_vendor(&folder)
    }

    /// Reads the file `argument`, or else the bundled recipe of that name.
    pub fn load(argument: &Path, choices: &Choices, store: &Store) -> Result<Self> {
        let name = argument.to_string_lossy();
        let (file, lock_file) =
            if !argument.is_file() && bundled::names().any(|bundled| bundled == name) {
                (
                    bundled::file(&name, store)?,
                    store.root().join(format!("recipe-locks/{name}.lock")),
                )
            } else if argument.is_dir() {
                return Err(Error::usage(format!(
                    "{name} is a folder; name the recipe file in it"
                )));
            } else if argument.exists() {
                (argument.to_owned(), argument.with_extension("lock"))
            } else {
                return Err(
                    Error::usage(format!("there is no file or bundled recipe `{name}`"))
                        .help(suggest(&name, bundled::names())),
                );
            };
        if lock_file == file {
            return Err(Error::usage(format!(
                "{name} has the name of a lock; name the recipe beside it"
            )));
        }
        let (targets, options) = resolve::resolve(yaml::read(&file)?, choices)?;
        let folder = std::path::absolute(&file)
            .at(&file)?
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        Ok(Self {
            argument: argument.to_owned(),
            file,
            folder,
            lock_file,
            pins_from: None,
            options,
            targets,
        })
    }
}

/// The value of the one key that was given, among keys that exclude each other.
fn exactly_one<'a, T>(keys: impl IntoIterator<Item = (&'a str, Option<T>)>) -> Result<T, String> {
    let (all, values): (Vec<&str>, Vec<Option<T>>) = keys.into_iter().unzip();
    let mut given = all
        .iter()
        .zip(values)
        .filter_map(|(key, value)| Some((key, value?)));
    match (given.next(), given.next()) {
        (Some((_, value)), None) => Ok(value),
        (Some((first, _)), Some((second, _))) => {
            Err(format!("`{first}` and `{second}` exclude each other"))
        }
        (None, _) => Err(format!("one of the keys `{}` is needed", all.join("`, `"))),
    }
}
