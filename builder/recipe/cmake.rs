//! The keys of `build.cmake`.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{InnerPath, Label, Target};
use crate::error::Result;

/// A CMake project, configured for Ninja as a release build.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cmake {
    /// The folder of the top CMakeLists.txt, if that is not the top of the source.
    pub dir: Option<InnerPath>,
    /// What to build, all by default. What got built is installed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Label>,
    /// Cache variables, as with `-DNAME=VALUE`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub defines: BTreeMap<Label, Define>,
}

/// The value of a cache variable.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Define {
    Text(#[schemars(extend("type" = ["string", "number", "boolean"]))] String),
    List(Vec<String>),
    /// The list of the names that are `true`. Maps merge, so several options can add to it.
    Set(BTreeMap<String, bool>),
}

impl Define {
    /// As CMake writes lists.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => items.join(";"),
            Self::Set(names) => Vec::from_iter(
                names
                    .iter()
                    .filter(|name| *name.1)
                    .map(|name| name.0.as_str()),
            )
            .join(";"),
        }
    }
}

/// By hand, because an untagged enum would take the `true` in a map for text.
impl<'de> Deserialize<'de> for Define {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyOfThree;

        impl<'de> de::Visitor<'de> for AnyOfThree {
            type Value = Define;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text, a list, or a map of names to `true` and `false`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Define, E> {
                Ok(Define::Text(text.to_owned()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Define, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(items)).map(Define::List)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Define, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Define::Set)
            }
        }
        deserializer.deserialize_any(AnyOfThree)
    }
}

impl Cmake {
    /// `place` leads to these keys.
    pub fn check(&self, target: &Target, place: &[&str]) -> Result<()> {
        self.check_defines(target, &[place, &["defines"]].concat())?;
        match self.targets.iter().find(|name| name.starts_with('-')) {
            Some(name) => Err(target.error(
                &[place, &["targets"]].concat(),
                format_args!("`{name}` is no name of a target"),
            )),
            None => Ok(()),
        }
    }

    /// `place` leads to the map in which they were typed.
    pub fn check_defines(&self, target: &Target, place: &[&str]) -> Result<()> {
        let tools = regex::Regex::new(
            r"^(CMAKE_(AR|RANLIB|(C|CXX)_COMPILER(_AR|_RANLIB)?|TOOLCHAIN_FILE)|LLVM_PROFDATA)$",
        )?;
        for (key, value) in &self.defines {
            let error = |message: String| target.error(&[place, &[key]].concat(), message);
            let name = key.split(':').next().unwrap_or_default();
            if tools.is_match(name) {
                return Err(error(format!(
                    "builder chooses `{name}`, so that all tools are the compiler's own"
                ))
                .help(format!(
                    "to take another compiler, with its tools, set `CC` and `CXX` in `{}.env`",
                    if place[0] == "build" {
                        "build"
                    } else {
                        "cmake"
                    }
                )));
            }
            if name == "CMAKE_INSTALL_PREFIX" || name == "CMAKE_PROJECT_INCLUDE" {
                return Err(error(format!("builder sets `{name}` itself")));
            }
            if key.contains(['=', ' ']) || key.starts_with('-') {
                return Err(error(format!("`{key}` is no name of a variable"))
                    .help("write `NAME: VALUE`, without `-D`"));
            }
            if value.text().trim_end_matches('\n').contains(['\n', '\r']) {
                return Err(error(format!(
                    "CMake's cache cannot hold the line break in `{name}`"
                )));
            }
        }
        Ok(())
    }
}
