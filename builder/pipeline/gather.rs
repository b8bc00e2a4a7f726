//! Fetches all that one target needs, side by side: the image, the source and the inputs,
//! among them the products of other recipes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::ScopedJoinHandle;

use super::{Built, Pipeline, Request};
use crate::error::{Context, Error, Result};
use crate::fetch::{self, Fetcher};
use crate::image::{self, Rootfs};
use crate::plan::{self, BuildSystem, Materials};
use crate::recipe::{Choices, Name, Origin, Recipe, Source, Target, Triple};
use crate::store::TreeId;
use crate::threads::side_by_side;

pub struct Gathered {
    pub materials: Materials,
    pub system: Box<dyn BuildSystem>,
    /// The source's commit, if it is in git.
    pub revision: Option<String>,
    pub input_revisions: BTreeMap<Name, Option<String>>,
}

/// How `{recipe: FILE}` sources are served.
#[derive(Clone)]
pub(super) struct Nested {
    /// The recipes that wait for this one.
    trail: Vec<PathBuf>,
    /// Present when nothing may be built. It takes the first recipe that would have to be.
    unbuilt: Option<Arc<OnceLock<PathBuf>>>,
}

impl Nested {
    pub fn building() -> Self {
        Self {
            trail: Vec::new(),
            unbuilt: None,
        }
    }

    pub fn looking() -> Self {
        Self {
            trail: Vec::new(),
            unbuilt: Some(Arc::default()),
        }
    }

    pub fn unbuilt(&self) -> Option<PathBuf> {
        self.unbuilt.as_ref()?.get().cloned()
    }
}

/// The source and the inputs, each with its name in the lock and its keys in the recipe.
pub(super) fn sources(target: &Target) -> Vec<(&str, Vec<&str>, &Source)> {
    let inputs = target
        .spec
        .inputs
        .iter()
        .map(|(name, source)| (&**name, vec!["inputs", &**name], source));
    [("source", vec!["source"], &target.spec.source)]
        .into_iter()
        .chain(inputs)
        .collect()
}

/// Checks that the files which a recipe names on this machine exist.
pub(super) fn check_files(recipe: &Recipe, target: &Target) -> Result<()> {
    for (_, keys, source) in sources(target) {
        let folder = match &source.origin {
            Origin::Path(path) => Some(("path", path)),
            _ => None,
        };
        for (key, path) in source
            .patches
            .iter()
            .map(|patch| ("patches", patch))
            .chain(folder)
        {
            if !recipe.folder.join(path).exists() {
                return Err(target
                    .error(
                        &[&keys[..], &[key]].concat(),
                        format_args!("{} does not exist", path.display()),
                    )
                    .help(format!(
                        "relative paths start at the recipe's folder, {}",
                        recipe.folder.display()
                    )));
            }
        }
    }
    Ok(())
}

impl Pipeline<'_> {
    pub(super) fn gather(
        &self,
        recipe: &Recipe,
        target: &Target,
        request: &Request,
        fetcher: &Fetcher,
        nested: &Nested,
    ) -> Result<Gathered> {
        let build_recipe = |file: &Path| self.other_product(file, target.triple, nested);
        let fetch = |(name, keys, source): &(&str, Vec<&str>, &Source)| {
            let rev = request.rev.as_deref().filter(|_| keys.len() == 1);
            fetcher.source(&fetch::Request {
                name,
                source,
                recipe: &recipe.file,
                folder: &recipe.folder,
                rev,
                build_recipe: &build_recipe,
            })
        };
        let sources = sources(target);
        let (rootfs, fetched) = std::thread::scope(|scope| {
            let image = scope.spawn(|| match self.executor.runners.use_images(target.triple) {
                true => {
                    image::prepare(&image::of(target, &recipe.folder)?, &recipe.folder, fetcher)
                }
                false => Ok(Rootfs {
                    tree: None,
                    env: BTreeMap::new(),
                }),
            });
            let fetched = scope.spawn(|| side_by_side(&sources, fetch));
            (join(image), join(fetched))
        });
        let mut fetched = fetched?.into_iter();
        let mut source = fetched
            .next()
            .ok_or_else(|| Error::failed("the source was not fetched"))?;
        if let Some(name) = target.spec.build.system.ignored_settings() {
            source.tree =
                fetcher.with_ignored(source.tree, &target.spec.source, &recipe.folder, name)?;
        }
        let names = target.spec.inputs.keys();
        let (inputs, input_revisions) = names
            .zip(fetched)
            .map(|(name, input)| ((name.clone(), input.tree), (name.clone(), input.revision)))
            .unzip();
        let fetch_own = |name, source: Source| {
            let request = fetch::Request {
                name,
                source: &source,
                recipe: &recipe.file,
                folder: &recipe.folder,
                rev: None,
                build_recipe: &build_recipe,
            };
            fetcher.source(&request).map(|fetched| fetched.tree)
        };
        let runtime = plan::runtime_source(target)?.map(|it| fetch_own("runtime", it));
        let allocator = plan::allocator_source(target)?.map(|it| fetch_own("allocator", it));
        let variables = image::variables(&target.spec.image, &recipe.folder)?;
        let (mut rootfs, mut toolchain) = (rootfs?, plan::Toolchain::resolve(target, &variables));
        let rust = image::Rust {
            fetcher,
            target,
            folder: &recipe.folder,
            source: source.tree,
            inputs: &inputs,
        };
        toolchain.rustup = rust.provide(&mut rootfs)?;
        toolchain.stage0_llvm = rust.provide_profile_tool(&mut rootfs)?;
        let commit = (target.spec.build.commit.as_ref()).map(|_| {
            fetch::commit_of(&target.spec.source, &recipe.folder, &source)
                .map_err(|error| target.error(&["build", "commit"], error.message))
        });
        let materials = Materials {
            commit: commit.transpose()?,
            toolchain,
            runtime: runtime.transpose()?,
            allocator: allocator.transpose()?,
            reach: self.reach(target.triple),
            source: source.tree,
            crates: plan::fetch_crates(fetcher.store, target, &inputs)?,
            against: super::against::input(fetcher, recipe, target, &inputs)?,
            inputs,
            rootfs,
        };
        plan::check_projects(target, &materials, fetcher.store)?;
        let system = plan::build_system(target, &materials, fetcher)?;
        Ok(Gathered {
            materials,
            system,
            revision: source.revision,
            input_revisions,
        })
    }

    /// What another recipe installs: for the same target if it has that one, else for its first.
    fn other_product(&self, file: &Path, triple: Triple, outer: &Nested) -> Result<TreeId> {
        let identity = std::fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
        let mut nested = outer.clone();
        nested.trail.push(identity.clone());
        if outer.trail.contains(&identity) {
            let trail: Vec<_> = nested
                .trail
                .iter()
                .map(|file| file.to_string_lossy())
                .collect();
            return Err(Error::usage(format!(
                "recipes need each other in a cycle: {}",
                trail.join(" → ")
            )));
        }
        let mut recipe = Recipe::load(file, &Choices::default(), self.executor.store)?;
        recipe
            .targets
            .sort_by_key(|target| (target.triple != triple, target.triple != Triple::HOST));
        recipe.targets.truncate(1);

        let request = Request {
            skip_benchmarks: true,
            ..Request::default()
        };
        let built = match &nested.unbuilt {
            None => self.build_within(&recipe, &request, &nested)?,
            Some(unbuilt) => {
                let planned = self.plan_within(&recipe, &request, &nested)?;
                let built = Built {
                    results: self.executor.forecast(&planned.graph)?,
                    planned,
                };
                if !built.steps().all(|(_, _, result)| result.passed()) {
                    return Err(Error::failed(format!(
                        "{} is not built",
                        unbuilt.get_or_init(|| file.to_owned()).display()
                    )));
                }
                built
            }
        };
        built.verdict().at(file)?;
        self.product(
            &built,
            built
                .planned
                .targets
                .first()
                .ok_or_else(|| Error::usage("the recipe has no target"))?,
        )
    }
}

fn join<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::failed("a bug in builder stopped a download")))
}
