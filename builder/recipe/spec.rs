//! A recipe as resolved for one target: options and overrides applied, every key checked.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Build, Dist, Image, Name, Optimize, Require, Source, Triple, Work, Workload};
use crate::error::{Error, Result, suggest};
use crate::yaml::Node;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Spec {
    /// The version of the recipe format.
    pub schema: u32,
    pub name: Name,
    pub version: Name,
    pub source: Source,
    pub image: Image,
    /// Further trees, which steps find under `$INPUTS/NAME`.
    #[serde(default)]
    pub inputs: BTreeMap<Name, Source>,
    /// The input that holds the target's SDK, or an older C library.
    pub sysroot: Option<Name>,
    /// The oldest glibc that the product must run with. It brings a sysroot, and sets `require.glibc`.
    pub glibc: Option<super::Version>,
    pub build: Build,
    /// What the profiles are gathered on.
    #[serde(default)]
    pub train: Vec<Workload>,
    /// What the gain is measured on. Never trained on.
    #[serde(default)]
    pub benchmark: Vec<Workload>,
    /// What the unpacked tarball must pass.
    #[serde(default)]
    pub test: Vec<Workload>,
    #[serde(default)]
    pub optimize: Optimize,
    #[serde(default)]
    pub compare: super::Sampling,
    #[serde(default)]
    pub require: Require,
    #[serde(default)]
    pub dist: Dist,
}

/// The recipe of one target.
#[derive(Debug, Clone)]
pub struct Target {
    pub triple: Triple,
    pub spec: Spec,
    /// Those of `tune`, if it has that key.
    pub candidates: Option<Vec<super::Candidate>>,
    pub(super) typed: Node,
}

impl Target {
    pub(super) fn resolve(triple: Triple, mut typed: Node) -> Result<Self> {
        let tune = typed.take("tune");
        let mut target = Self {
            candidates: tune.as_ref().map(super::tune::candidates).transpose()?,
            triple,
            spec: typed.decode()?,
            typed,
        };
        super::glibc::expand(&mut target)?;
        target.check_inputs()?;
        for (list, entries) in [
            ("train", &target.spec.train),
            ("benchmark", &target.spec.benchmark),
            ("test", &target.spec.test),
        ] {
            target.check_workloads(list, entries)?;
        }
        target.spec.optimize.check(&target)?;
        target.check_benchmarks()?;
        target.check_candidates()?;
        target.check_allocator()?;
        if let super::BuildSystem::Rustc(build) = &target.spec.build.system {
            build.check(&target)?;
        }
        if let super::BuildSystem::Cmake(cmake) = &target.spec.build.system {
            cmake.check(&target, &["build", "cmake"])?;
        }
        if let super::BuildSystem::Cargo(cargo) = &target.spec.build.system {
            cargo.check(&target)?;
        }
        target.spec.dist.check(&target)?;
        target.spec.benchmark = super::modes::one_per_mode(&target)?;
        Ok(target)
    }

    /// An error that shows the line of a path of keys and list positions.
    pub fn error(&self, path: &[&str], message: impl std::fmt::Display) -> Error {
        self.typed.locate(path).error(message)
    }

    /// Fails unless `name`, typed at `path`, is one of the recipe's inputs.
    pub fn check_input(&self, path: &[&str], name: &str) -> Result<()> {
        if self.spec.inputs.contains_key(name) {
            return Ok(());
        }
        let known = self.spec.inputs.keys().map(|name| &**name);
        Err(self
            .error(path, format_args!("`inputs` has no `{name}`"))
            .help(suggest(name, known)))
    }

    fn check_inputs(&self) -> Result<()> {
        self.spec
            .sysroot
            .iter()
            .try_for_each(|name| self.check_input(&["sysroot"], name))?;
        self.spec
            .build
            .inputs
            .iter()
            .try_for_each(|name| self.check_input(&["build", "inputs"], name))
    }

    fn check_workloads(&self, list: &str, entries: &[Workload]) -> Result<()> {
        let mut names = HashSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let index = &index.to_string();
            if !names.insert(&entry.name) {
                return Err(self.error(
                    &[list, index, "name"],
                    format_args!("`{list}` has two entries named `{}`", entry.name),
                ));
            }
            if let Some((key, home)) = entry.bound_keys().find(|(_, home)| *home != list) {
                return Err(self.error(
                    &[list, index, key],
                    format_args!("`{key}` belongs in `{home}` only"),
                ));
            }
            entry
                .inputs
                .iter()
                .flatten()
                .try_for_each(|name| self.check_input(&[list, index, "inputs"], name))?;
            match entry
                .work()
                .map_err(|message| self.error(&[list, index], message))?
            {
                Work::Run(_) => {}
                Work::Cargo(work) => work.check(self, list, index)?,
                Work::Cmake(work) => work.check(self, list, index)?,
                Work::Profiles(input) => self.check_input(&[list, index, "profiles"], input)?,
            }
        }
        Ok(())
    }
}
