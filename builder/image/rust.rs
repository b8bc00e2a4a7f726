//! Chooses the Rust of a Cargo build, and adds it to the image with the profile tool of its LLVM.
//! Every step then has the same compiler, and the image's hash in the manifest covers it.
//! A rustc tree gets the profile tool alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::rootfs::Rootfs;
use super::target::brings_rust;
use crate::error::{Context, Error, Result};
use crate::fetch::rustup::{self, LLVM_TOOLS, Release, ToolchainFile, llvm_major};
use crate::fetch::{Fetcher, conda};

use crate::progress;
use crate::recipe::{
    BuildSystem, Llvm, Name, Origin, RustChannel, RustcBuild, Stage0, Target, Triple, Version,
};
use crate::store::{Entry, Store, TreeBuilder, TreeId};

/// Whose pins these are in the lock.
pub const TOOLCHAIN_PINS: &str = "toolchain";
const RUST: &str = "opt/builder/rust";
const LLVM: &str = "opt/builder/llvm";
/// Beside the toolchain's `bin`, for a build that must not find that toolchain's programs.
const PROFILE_TOOL: &str = "opt/builder/rust/profile";
/// Components that only people use, and so no build.
const FOR_PEOPLE: [&str; 4] = ["rust-docs", "rust-analyzer", "rust-analysis", "rls"];

pub struct Rust<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub target: &'a Target,
    /// Where the recipe's relative paths start.
    pub folder: &'a Path,
    pub source: TreeId,
    pub inputs: &'a BTreeMap<Name, TreeId>,
}

/// The major version of the image's profile tool, if that is Debian's.
pub fn llvm_of_image(store: &Store, image: TreeId) -> Result<Option<u32>> {
    let found = store.resolve(image, "usr/bin/llvm-profdata")?;
    Ok(found.and_then(|(path, _)| {
        let mut folders = path.split('/');
        folders.find_map(|folder| folder.strip_prefix("llvm-")?.parse().ok())
    }))
}

/// The stage 0 of a rustc tree and its release, where both are known before any step has run.
pub fn stage0(
    store: &Store,
    target: &Target,
    keys: &RustcBuild,
    inputs: &BTreeMap<Name, TreeId>,
    image: Option<TreeId>,
) -> Result<Option<(TreeId, String)>> {
    let toolchain = match (&keys.stage0, image) {
        (Stage0::Input(name), _) => inputs.get(name).copied(),
        (Stage0::Image, Some(image)) => store.subtree(image, "usr")?,
        _ => None,
    };
    let release = toolchain.map(|it| rustup::release_of(store, it, target.triple));
    Ok(toolchain.zip(release.transpose()?.flatten()))
}

impl Rust<'_> {
    /// Adds the toolchain to `rootfs`. Without an image, gives the release that the machine's own
    /// rustup must use.
    pub fn provide(&self, rootfs: &mut Rootfs) -> Result<Option<RustChannel>> {
        let BuildSystem::Cargo(keys) = &self.target.spec.build.system else {
            return Ok(None);
        };
        let provided = match (keys.toolchain.as_deref(), rootfs.tree) {
            (Some("image"), _) => return Ok(None),
            (Some(input), Some(image)) => (self.named(input, image))
                .and_then(|toolchain| self.add(toolchain, image, rootfs))
                .context(|| format!("`build.cargo.toolchain: {input}`")),
            (Some(_), None) => {
                let message =
                    "another toolchain needs an image, and this build has only its machine's tools";
                return Err(self.target.error(&["build", "cargo", "toolchain"], message));
            }
            (None, _) if brings_rust(self.target) => return Ok(None),
            (None, Some(image)) => self.of_project(image).and_then(|toolchain| {
                toolchain.map_or(Ok(()), |toolchain| self.add(toolchain, image, rootfs))
            }),
            // A name that only this machine's rustup knows is left to it.
            (None, None) => {
                return Ok(self.file().ok().flatten().map(|file| file.channel));
            }
        };
        provided.map(|()| None).map_err(|error| {
            error.help("`build.cargo.toolchain` chooses the Rust: `image` for the image's own, a release such as `1.85`, or an input")
        })
    }

    /// For a rustc tree with PGO: adds the profile tool of the LLVM that instruments its compiler,
    /// if the image has another, and gives that LLVM's major version.
    pub fn provide_profile_tool(&self, rootfs: &mut Rootfs) -> Result<Option<u32>> {
        let (store, spec) = (self.fetcher.store, &self.target.spec);
        let (BuildSystem::Rustc(keys), Some(image)) = (&spec.build.system, rootfs.tree) else {
            return Ok(None);
        };
        if !spec.optimize.pgo {
            return Ok(None);
        }
        let stage0 = stage0(store, self.target, keys, self.inputs, Some(image))?;
        // An older stage 0 first builds the tree, and that compiler does the rest.
        let instrumenting = match (stage0, &keys.llvm) {
            (Some((stage0, release)), _) if RustcBuild::is_of_tree(self.target, &release) => {
                Some(stage0).filter(|_| keys.stage0 != Stage0::Image)
            }
            (_, Llvm::Input(name)) => self.inputs.get(name).copied(),
            _ => None,
        };
        let Some(toolchain) = instrumenting else {
            return Ok(None);
        };
        let Some(major) = self.missing_llvm(toolchain, image)? else {
            return Ok(None);
        };
        self.put_on_path(toolchain, image, PROFILE_TOOL, rootfs)?;
        Ok(Some(major))
    }

    /// The source's own file, or else that of the checkout which a local source lies in.
    fn file(&self) -> Result<Option<ToolchainFile>> {
        let source = &self.target.spec.source;
        match (
            ToolchainFile::find(self.fetcher.store, self.source)?,
            &source.origin,
        ) {
            (None, Origin::Path(path)) => {
                let top = self
                    .folder
                    .join(path)
                    .join(source.subdir.as_deref().unwrap_or(""));
                // An earlier revision may be built whose directory is gone today.
                top.canonicalize()
                    .map_or(Ok(None), |top| ToolchainFile::above(&top))
            }
            (own, _) => Ok(own),
        }
    }

    /// What the project pins, if anything. Debian has no standard library for musl.
    fn of_project(&self, image: TreeId) -> Result<Option<TreeId>> {
        let (store, triple) = (self.fetcher.store, self.target.triple);
        let Some(file) = self.file()? else {
            let has = |path: &str| store.resolve(image, path).map(|found| found.is_some());
            if !triple.is_musl
                || !has("usr/lib/rustlib")?
                || has(&format!("usr/lib/rustlib/{triple}"))?
            {
                return Ok(None);
            }
            let stable = "stable".to_owned().try_into().map_err(Error::failed)?;
            let release = Release::pinned(self.fetcher, TOOLCHAIN_PINS, &stable, &BTreeSet::new());
            return (release.and_then(|release| self.install(&release, BTreeSet::new(), image)))
                .map(Some)
                .context(|| format!("the image's Rust has no library for {triple}, so the build takes the official `stable`"));
        };
        let mut listed = rustup::components(&file.components, &file.targets);
        listed.retain(|name| !FOR_PEOPLE.contains(&&**name));
        let install = || {
            let release = Release::pinned(self.fetcher, TOOLCHAIN_PINS, &file.channel, &listed)?;
            let (offered, missing): (_, BTreeSet<_>) =
                listed.iter().cloned().partition(|name| release.has(name));
            for name in missing {
                progress::warn(format_args!(
                    "{} lists `{name}`, which Rust {} lacks; the build goes on without it",
                    file.name, file.channel
                ));
            }
            self.install(&release, offered, image)
        };
        install()
            .map(Some)
            .context(|| format!("{} pins Rust {}", file.name, file.channel))
    }

    /// What `build.cargo.toolchain` names: an input, or else a release.
    fn named(&self, name: &str, image: TreeId) -> Result<TreeId> {
        let Some(input) = self.target.spec.inputs.get(name).zip(self.inputs.get(name)) else {
            let channel = name.to_owned().try_into().map_err(Error::usage)?;
            let release =
                Release::pinned(self.fetcher, TOOLCHAIN_PINS, &channel, &BTreeSet::new())?;
            return self.install(&release, BTreeSet::new(), image);
        };
        match input {
            (source, _)
                if let Origin::Rust {
                    channel,
                    components,
                    targets,
                } = &source.origin =>
            {
                let extras = rustup::components(components, targets);
                self.install(
                    &Release::pinned(self.fetcher, name, channel, &extras)?,
                    extras,
                    image,
                )
            }
            (_, &tree) => Ok(tree),
        }
    }

    /// With the target's standard library, and for PGO with the release's own LLVM tools, unless
    /// the image has that version.
    fn install(
        &self,
        release: &Release<'_>,
        mut extras: BTreeSet<String>,
        image: TreeId,
    ) -> Result<TreeId> {
        extras.insert(rustup::std_of(self.target.triple));
        if release
            .number()
            .is_some_and(|number| number < Version::new(1, 63, 0))
        {
            return Err(Error::usage(
                "builder needs Rust 1.63 or later, whose Cargo has `--config`",
            ));
        }
        let toolchain = release.install(&extras)?.tree;
        if self.missing_llvm(toolchain, image)?.is_none() || !release.has(LLVM_TOOLS) {
            return Ok(toolchain);
        }
        extras.insert(LLVM_TOOLS.to_owned());
        Ok(release.install(&extras)?.tree)
    }

    /// The major version of the toolchain's LLVM, if PGO needs its tools and the image has others.
    fn missing_llvm(&self, toolchain: TreeId, image: TreeId) -> Result<Option<u32>> {
        let store = self.fetcher.store;
        let Some(major) = llvm_major(store, toolchain)?.filter(|_| self.target.spec.optimize.pgo)
        else {
            return Ok(None);
        };
        Ok((llvm_of_image(store, image)? != Some(major)).then_some(major))
    }

    fn add(&self, toolchain: TreeId, image: TreeId, rootfs: &mut Rootfs) -> Result<()> {
        let store = self.fetcher.store;
        if store.resolve(toolchain, "bin/rustc")?.is_none() {
            return Err(Error::usage("it has no bin/rustc"));
        }
        self.put_on_path(toolchain, image, &format!("{RUST}/bin"), rootfs)
    }

    /// Adds the toolchain, and puts `folder` first on `PATH` with the toolchain's profile tool in it.
    fn put_on_path(
        &self,
        toolchain: TreeId,
        image: TreeId,
        folder: &str,
        rootfs: &mut Rootfs,
    ) -> Result<()> {
        let mut root = TreeBuilder::from_tree(self.fetcher.store, image);
        root.insert(RUST, Entry::Dir(toolchain))?;
        if let Some(program) = self.profile_tool(toolchain, image, &mut root)? {
            root.insert(&format!("{folder}/llvm-profdata"), Entry::Link(program))?;
        }
        rootfs.tree = Some(root.finish()?);
        let path = rootfs.env.entry("PATH".to_owned()).or_default();
        path.insert_str(0, &format!("/{folder}:"));
        Ok(())
    }

    /// The path from the toolchain's `bin`, or from `PROFILE_TOOL`, to an llvm-profdata that reads its profiles, unless the
    /// image's does. What that needs is added to `root`.
    fn profile_tool(
        &self,
        toolchain: TreeId,
        image: TreeId,
        root: &mut TreeBuilder,
    ) -> Result<Option<String>> {
        let store = self.fetcher.store;
        let own = format!("lib/rustlib/{}/bin/llvm-profdata", Triple::HOST);
        Ok(if store.resolve(toolchain, &own)?.is_some() {
            Some(format!("../{own}"))
        } else if let Some(major) = self.missing_llvm(toolchain, image)? {
            let spec = format!("llvm-tools={major}")
                .try_into()
                .map_err(Error::failed)?;
            let tools =
                conda::environment(self.fetcher, TOOLCHAIN_PINS, &spec, &format!("/{LLVM}"));
            let tools = tools.context(|| {
                format!("PGO needs llvm-profdata {major}, which this Rust comes without")
            })?;
            root.insert(LLVM, Entry::Dir(tools.tree))?;
            Some("../../llvm/bin/llvm-profdata".to_owned())
        } else {
            None
        })
    }
}
