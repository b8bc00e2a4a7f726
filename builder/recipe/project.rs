//! The `cmake` key of an entry: compiling a C or C++ project with the product.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cmake, Define, InnerPath, Label, Name, Target, Variable, modes};
use crate::error::Result;

/// A CMake project for the product, a clang or an lld, to compile and link.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectWork {
    /// The input that holds the project.
    pub input: Name,
    #[serde(default = "usual_modes")]
    pub modes: Vec<ProjectMode>,
    /// The folder of the top CMakeLists.txt, if that is not the top of the input.
    pub dir: Option<InnerPath>,
    /// What to build, all by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Label>,
    /// Cache variables, as with `-DNAME=VALUE`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub defines: BTreeMap<Label, Define>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<Variable, String>,
}

impl ProjectWork {
    /// The keys that it shares with `build.cmake`.
    pub fn cmake(&self) -> Cmake {
        Cmake {
            dir: self.dir.clone(),
            targets: self.targets.clone(),
            defines: self.defines.clone(),
        }
    }

    pub(super) fn check(&self, target: &Target, list: &str, index: &str) -> Result<()> {
        target.check_input(&[list, index, "cmake", "input"], &self.input)?;
        modes::check(target, &[list, index, "cmake", "modes"], &self.modes)?;
        self.cmake().check(target, &[list, index, "cmake"])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProjectMode {
    /// A `Debug` build, from nothing.
    Debug,
    /// A `Release` build, from nothing.
    Release,
    /// Only the links of a `Debug` build.
    Link,
    /// Only the links of a `Release` build with ThinLTO, which generate its code.
    ThinLto,
}

impl ProjectMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
            Self::Link => "link",
            Self::ThinLto => "thin-lto",
        }
    }

    pub fn only_links(self) -> bool {
        matches!(self, Self::Link | Self::ThinLto)
    }
}

fn usual_modes() -> Vec<ProjectMode> {
    vec![ProjectMode::Debug, ProjectMode::Release]
}
