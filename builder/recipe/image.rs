//! The `image` key, and the files that define images.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Name, Variable};

/// The tools that steps run with.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Image {
    /// A bundled image, `host`, or a YAML file that holds a definition.
    Named(String),
    Defined(Box<ImageDefinition>),
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ImageDefinition {
    /// The image to add to: a bundled name or a file.
    pub from: Option<String>,
    /// In place of `from`: a registry's image, or a local OCI layout as `PATH[:NAME]`.
    pub oci: Option<String>,
    /// In place of `from`: a flake's output, as `FLAKE#OUTPUT`.
    pub nix: Option<String>,
    /// The Debian release that the packages come from.
    pub release: Option<Name>,
    /// Debian packages, which bring their dependencies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Package>,
    /// Debian packages to take without their dependencies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bare_packages: Vec<Package>,
    /// Dependencies to leave out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Name>,
    /// Files and folders to leave out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<ImagePath>,
    /// Symbolic links to make, each with its target.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<ImagePath, ImagePath>,
    /// Folders to put first on `PATH`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<ImagePath>,
    /// Variables that every step gets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Variable, String>,
}

/// A Debian package: `NAME`, or `NAME:ARCHITECTURE` for another architecture than this machine's.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Package(String);

impl TryFrom<String> for Package {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let fits = text.splitn(2, ':').all(|part| {
            part.starts_with(is_plain) && part.chars().all(|c| is_plain(c) || "+-.".contains(c))
        });
        if !fits {
            return Err(format!(
                "{text:?} is not a Debian package such as `flex` or `libc6:arm64`"
            ));
        }
        Ok(Self(text))
    }
}

impl Package {
    pub fn name(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(name, _)| name)
    }

    pub fn architecture(&self) -> Option<&str> {
        self.0.split_once(':').map(|(_, architecture)| architecture)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An absolute path in an image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ImagePath(String);

impl TryFrom<String> for ImagePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = Self(text);
        if !path.0.starts_with('/')
            || path
                .inner()
                .split('/')
                .any(|part| matches!(part, "" | "." | ".."))
        {
            return Err(format!(
                "{:?} must be an absolute path without `.` or `..`",
                path.0
            ));
        }
        Ok(path)
    }
}

impl ImagePath {
    /// The path from the top of the image's tree.
    pub fn inner(&self) -> &str {
        self.0.trim_matches('/')
    }
}

impl Image {
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Named(name) if name == "host")
    }
}

/// By hand, because an untagged enum would hide which key of a definition is wrong.
impl<'de> Deserialize<'de> for Image {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrMap;

        impl<'de> de::Visitor<'de> for NameOrMap {
            type Value = Image;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(
                    "the name of an image, or a map such as `{from: llvm, packages: [flex]}`",
                )
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Image, E> {
                Ok(Image::Named(name.to_owned()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Image, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Image::Defined)
            }
        }
        deserializer.deserialize_any(NameOrMap)
    }
}
