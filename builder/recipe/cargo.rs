//! The `build.cargo` key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Label;

/// What `cargo build` makes. The project's own profile, rustflags and LTO apply.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cargo {
    /// The package of the workspace. By default, Cargo's default members.
    pub package: Option<Label>,
    /// The programs to install. By default all, and the package's C libraries too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bins: Vec<Label>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Label>,
    /// `false` turns the package's default features off.
    pub default_features: Option<bool>,
    /// The Cargo profile. `release` by default.
    pub profile: Option<Label>,
    /// Replaces the profile's own `lto`.
    pub lto: Option<Lto>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Lto {
    /// None across crates, as with Cargo's `lto = false`.
    Off,
    Thin,
    Fat,
}
