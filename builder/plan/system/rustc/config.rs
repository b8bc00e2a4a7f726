//! Bootstrap's settings: our defaults, then the tree's own `bootstrap.toml`, then the recipe's.

use crate::error::{Context, Error, Result};
use crate::recipe::{
    Allocator, BOOTSTRAP_TOML, BootstrapConfig, Llvm, RESERVED_SETTINGS, RustcBuild, System,
};
use crate::store::{Sha256, Store, TreeId};

/// What builds offline, and is as strong as the official release.
const DEFAULTS: &str = include_str!("defaults.toml");

pub struct Config {
    all: BootstrapConfig,
    /// What the user chose, which is the same on every host that shares a standard library.
    chosen: BootstrapConfig,
    is_nightly: bool,
}

impl Config {
    pub fn new(build: &RustcBuild, store: &Store, source: TreeId, system: System) -> Result<Self> {
        let mut config: BootstrapConfig = DEFAULTS.parse().map_err(Error::failed)?;
        if system == System::Linux {
            config.set("llvm.link-shared", true);
            // Brings protected visibility and identical code folding with it.
            config.set("rust.bootstrap-override-lld", true);
            // Starting the image's OpenSSL takes a third of a build that has nothing to do. Debian's
            // patches cut out the crates that hold the source of such libraries.
            let is_pruned = store.subtree(source, "debian/patches")?.is_some();
            config.set("build.cargo-native-static", !is_pruned);
        } else {
            config.set("rust.jemalloc", build.allocator == Allocator::Jemalloc);
        }
        if build.llvm == Llvm::Tree {
            config.set("llvm.thin-lto", system == System::Linux);
            config.set("llvm.static-libstdcpp", system == System::Linux);
        }
        let mut own = of_tree(store, source).context(|| "the source's bootstrap.toml")?;
        own.merge(build.config.clone());
        config.merge(own.clone());
        let channel = match config.get("rust", "channel").and_then(|it| it.as_str()) {
            Some("auto-detect") => store.read_text(source, "src/ci/channel")?,
            chosen => chosen.map(str::to_owned),
        };
        Ok(Self {
            is_nightly: channel.is_some_and(|channel| channel.trim() == "nightly"),
            all: config,
            chosen: own,
        })
    }

    /// The kind of LTO across the compiler's crates, which bootstrap leaves out of stage 1.
    pub fn lto(&self) -> &str {
        let lto = self.all.get("rust", "lto").and_then(|lto| lto.as_str());
        lto.unwrap_or("off")
    }

    pub fn llvm(&self, setting: &str) -> Option<&toml::Value> {
        self.all.get("llvm", setting)
    }

    pub fn unstamped(&self) -> String {
        self.all.0.to_string()
    }

    /// With a version string that tells this source and these settings from any other,
    /// because Cargo and sccache know a compiler by that string alone.
    pub fn stamped(&self, source: TreeId) -> String {
        let stamp = Sha256::of(format!("{source}\n{}", self.chosen.0)).short();
        let given = self
            .all
            .get("build", "description")
            .and_then(|text| text.as_str());
        let mut config = self.all.clone();
        let mut description = format!("{} {stamp}", given.unwrap_or("builder"));
        if self.is_nightly {
            // The crate rustversion fails to build unless a nightly's second word in brackets is a date.
            description = description.replace(' ', "-");
        }
        config.set("build.description", description);
        config.0.to_string()
    }
}

/// The tree's file serves people's own builds too, so what is reserved is dropped from it, and is an
/// error only in the recipe.
fn of_tree(store: &Store, source: TreeId) -> Result<BootstrapConfig> {
    let text = store.read_text(source, BOOTSTRAP_TOML)?;
    let mut own: BootstrapConfig = text.unwrap_or_default().parse().map_err(Error::usage)?;
    if own.0.contains_key("include") {
        return Err(Error::usage("`include` is not followed")
            .help("copy those settings into this file, or name it under `source.exclude`"));
    }
    for (table, key, _) in RESERVED_SETTINGS {
        own.remove(table, key);
    }
    // A contributor's profile asks for a quick, slow compiler, and steps can download nothing.
    own.0.remove("profile");
    own.remove("llvm", "download-ci-llvm");
    own.remove("rust", "download-rustc");
    Ok(own)
}
