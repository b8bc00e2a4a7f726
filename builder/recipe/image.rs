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
    /// Debian packages, which bring their dependencies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Name>,
    /// Variables that every step gets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Variable, String>,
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
