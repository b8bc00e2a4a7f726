//! The values of the platform rules: versions, C runtimes and names of libraries.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Pattern;

/// A version of a C library or a system. `2.9` is below `2.17`, and `11` is `11.0`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct Version([u32; 3]);

impl Version {
    pub fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self([major, minor, patch])
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u32>> = text.split('.').map(|number| number.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major]) => Ok(Self::new(major, 0, 0)),
            Some(&[major, minor]) => Ok(Self::new(major, minor, 0)),
            Some(&[major, minor, patch]) => Ok(Self::new(major, minor, patch)),
            _ => Err(format!(
                "`{text}` is not a version such as `2.17` or `11.0`"
            )),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, patch] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

impl JsonSchema for Version {
    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "A version such as `2.17`.", "type": ["number", "string"]})
    }
}

/// How Windows code is tied to its C runtime: `/MT` or `/MD`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Linkage {
    Static,
    Dynamic,
}

impl FromStr for Linkage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "static" => Ok(Self::Static),
            "dynamic" => Ok(Self::Dynamic),
            _ => Err(format!(
                "`{text}` is no C runtime; the choices are `static` and `dynamic`"
            )),
        }
    }
}

impl fmt::Display for Linkage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Static => "static",
            Self::Dynamic => "dynamic",
        })
    }
}

/// The C runtime of all files, or of those that each pattern matches.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Crt {
    All(Linkage),
    ByFile(BTreeMap<Pattern, Linkage>),
}

/// By hand, because an untagged enum would hide which value is wrong.
impl<'de> Deserialize<'de> for Crt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct WordOrMap;

        impl<'de> de::Visitor<'de> for WordOrMap {
            type Value = Crt;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`static`, `dynamic`, or a map such as `{\"lib/*.lib\": static}`")
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Crt, E> {
                word.parse().map(Crt::All).map_err(E::custom)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Crt, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Crt::ByFile)
            }
        }
        deserializer.deserialize_any(WordOrMap)
    }
}

/// The name of a shared library, or a pattern with `*`, `?` and `[…]`.
#[derive(Debug, Clone, PartialEq, Serialize, DeserializeFromStr, JsonSchema)]
pub struct Library(String);

impl FromStr for Library {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        globset::Glob::new(text)
            .map(|_| Self(text.to_owned()))
            .map_err(|error| error.to_string())
    }
}

impl Library {
    /// Mach-O names a library by its path, so the file name alone matches too.
    pub fn allows(&self, name: &str, ignore_case: bool) -> bool {
        let glob = globset::GlobBuilder::new(&self.0)
            .case_insensitive(ignore_case)
            .build();
        glob.map(|glob| glob.compile_matcher())
            .is_ok_and(|matcher| {
                matcher.is_match(name)
                    || name
                        .rsplit('/')
                        .next()
                        .is_some_and(|file| matcher.is_match(file))
            })
    }
}

#[cfg(test)]
#[test]
fn versions_compare_by_their_numbers() {
    let version = |text: &str| text.parse::<Version>();
    assert!(version("2.9").unwrap() < version("2.17").unwrap());
    assert!(version("2.3").unwrap() < version("2.30").unwrap());
    assert_eq!(version("11"), version("11.0.0"));
    for wrong in ["", "2.", "v2.17", "2,17", "1.2.3.4"] {
        assert!(version(wrong).is_err(), "{wrong}");
    }
}
