//! What differs from machine to machine, and so never stands in a recipe.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub debian: Debian,
    /// The folder of the locks that all `builder` processes of this machine share.
    locks: Option<PathBuf>,
    /// The file that these came from, or would come from.
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Debian {
    pub mirror: Option<String>,
    pub keyring: Option<PathBuf>,
}

impl Settings {
    /// Reads the file that `BUILDER_CONFIG` names, or else the user's, which need not exist.
    pub fn load() -> Result<Self> {
        let named = std::env::var_os("BUILDER_CONFIG")
            .filter(|file| !file.is_empty())
            .map(PathBuf::from);
        let file = named
            .clone()
            .or_else(|| Some(dirs::config_dir()?.join("builder/config.yaml")))
            .unwrap_or_default();
        if named.is_none() && !file.exists() {
            return Ok(Self {
                file,
                ..Self::default()
            });
        }
        // The lines of this file may hold passwords, so errors do not show them.
        let read = yaml::read(&file).and_then(|node| node.decode());
        Ok(Self {
            file,
            ..read.map_err(|error| Error {
                excerpt: None,
                ..error
            })?
        })
    }

    /// A path typed in the settings. Relative ones start at the file's folder.
    pub fn path(&self, typed: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(typed)
    }

    pub fn locks(&self) -> PathBuf {
        match &self.locks {
            Some(folder) => self.path(folder),
            // Not `TMPDIR`, which differs between the users and jobs that must meet here.
            None if cfg!(unix) => PathBuf::from("/tmp/builder-locks"),
            None => std::env::temp_dir().join("builder-locks"),
        }
    }
}
