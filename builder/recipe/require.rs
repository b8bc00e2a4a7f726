//! The `require` key: gates that a target passes before it ships.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Require {
    /// How many times as fast as the plain build the benchmarks must be.
    pub speedup: Option<f64>,
}
