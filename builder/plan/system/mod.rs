//! Build systems. Each hands a compilation's flags to the compilers, and installs the result.
//! None knows which pass asked for it.

mod cargo;
pub(super) mod cmake;
mod make;
mod meson;
mod rustc;
mod script;
mod wrappers;

use super::compilation::{Compilation, Compiled};
use super::{Materials, Planner};
use crate::error::Result;
use crate::exec::{Input, NodeId};
use crate::fetch::Fetcher;
use crate::recipe::{self, Target};

/// Runs the step's `build.sh`, under the toolchain's recorder where that is due, then `build.check`.
const BUILD_AND_CHECK: &str = include_str!("script.sh");

/// How a kind of project is compiled.
pub trait BuildSystem: Send + Sync {
    /// Adds the nodes of one compilation. The last of them has the compilation's name.
    fn compile(&self, planner: &mut Planner, compilation: &Compilation) -> Result<Compiled>;

    /// Adds a node that runs the project's own suites on the unpacked tarball, if it can.
    fn own_tests(
        &self,
        _planner: &mut Planner,
        _product: &Input,
        _for_tests: Option<Input>,
    ) -> Option<NodeId> {
        None
    }
}

/// The target's build system, with whatever it needs to work offline.
pub fn build_system(
    target: &Target,
    materials: &Materials,
    fetcher: &Fetcher,
) -> Result<Box<dyn BuildSystem>> {
    Ok(match &target.spec.build.system {
        recipe::BuildSystem::Script(script) => Box::new(script::Script(script.clone())),
        recipe::BuildSystem::Rustc(build) => {
            Box::new(rustc::Rustc::new(build, target, materials, fetcher)?)
        }
        recipe::BuildSystem::Cmake(keys) => {
            Box::new(cmake::Cmake::new(keys, target, materials, fetcher.store)?)
        }
        recipe::BuildSystem::Meson(keys) => {
            Box::new(meson::Meson::new(keys, target, materials, fetcher.store)?)
        }
        recipe::BuildSystem::Autotools(keys) => Box::new(make::Make::autotools(
            keys,
            target,
            materials,
            fetcher.store,
        )?),
        recipe::BuildSystem::Make(keys) => {
            Box::new(make::Make::plain(keys, target, materials, fetcher.store)?)
        }
        recipe::BuildSystem::Cargo(keys) => {
            Box::new(cargo::Cargo::new(keys, target, materials, fetcher.store)?)
        }
    })
}
