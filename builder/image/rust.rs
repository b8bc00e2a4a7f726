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
use crate::store::{Entry, TreeBuilder, TreeId};

/// Whose pins these are in the lock.
const OWNER: &str = "toolchain";
const RUST: &str = "opt/builder/rust";
const LLVM: &str = "opt/builder/llvm";
const PROFILE_TOOL: &str = "opt/builder/profile";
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
        let input = |name| self.inputs.get(name).copied();
        let stage0 = match &keys.stage0 {
            Stage0::Input(name) => input(name),
            Stage0::Image => store.subtree(image, "usr")?,
            Stage0::Pinned => None,
        };
        let release = stage0.map(|it| rustup::release_of(store, it, self.target.triple));
        let release = release.transpose()?.flatten();
        // An older stage 0 first builds the tree, and that compiler does the rest.
        let instrumenting = match (release, &keys.llvm) {
            (Some(release), _) if RustcBuild::is_of_tree(self.target, &release) => {
                stage0.filter(|_| keys.stage0 != Stage0::Image)
            }
            (_, Llvm::Input(name)) => input(name),
            _ => None,
        };
        let Some(toolchain) = instrumenting else {
            return Ok(None);
        };
        let Some(major) = self.missing_llvm(toolchain, image)? else {
            return Ok(None);
        };
        let mut root = TreeBuilder::from_tree(store, image);
        root.insert(RUST, Entry::Dir(toolchain))?;
        if let Some(program) = self.profile_tool(toolchain, image, &mut root)? {
            let link = Entry::Link(format!("../rust/bin/{program}"));
            root.insert(&format!("{PROFILE_TOOL}/llvm-profdata"), link)?;
        }
        rootfs.tree = Some(root.finish()?);
        let path = rootfs.env.entry("PATH".to_owned()).or_default();
        path.insert_str(0, &format!("/{PROFILE_TOOL}:"));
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
            let release = Release::pinned(self.fetcher, OWNER, &stable, &BTreeSet::new());
            return (release.and_then(|release| self.install(&release, BTreeSet::new(), image)))
                .map(Some)
                .context(|| format!("the image's Rust has no library for {triple}, so the build takes the official `stable`"));
        };
        let mut listed = rustup::components(&file.components, &file.targets);
        listed.retain(|name| !FOR_PEOPLE.contains(&&**name));
        let install = || {
            let release = Release::pinned(self.fetcher, OWNER, &file.channel, &listed)?;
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
            let release = Release::pinned(self.fetcher, OWNER, &channel, &BTreeSet::new())?;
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
        let usual = store.resolve(image, "usr/bin/llvm-profdata")?;
        let fits = usual.is_some_and(|(path, _)| path.contains(&format!("/llvm-{major}/")));
        Ok((!fits).then_some(major))
    }

    fn add(&self, toolchain: TreeId, image: TreeId, rootfs: &mut Rootfs) -> Result<()> {
        let store = self.fetcher.store;
        if store.resolve(toolchain, "bin/rustc")?.is_none() {
            return Err(Error::usage("it has no bin/rustc"));
        }
        let mut root = TreeBuilder::from_tree(store, image);
        root.insert(RUST, Entry::Dir(toolchain))?;
        if let Some(program) = self.profile_tool(toolchain, image, &mut root)? {
            root.insert(&format!("{RUST}/bin/llvm-profdata"), Entry::Link(program))?;
        }
        rootfs.tree = Some(root.finish()?);
        let path = rootfs.env.entry("PATH".to_owned()).or_default();
        path.insert_str(0, &format!("/{RUST}/bin:"));
        Ok(())
    }

    /// The path from the toolchain's `bin` to an llvm-profdata that reads its profiles, unless the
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
            let tools = conda::environment(self.fetcher, OWNER, &spec, &format!("/{LLVM}"));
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
