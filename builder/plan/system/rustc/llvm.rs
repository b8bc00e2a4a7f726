//! `llvm: tree`: the tree's `src/llvm-project` as a CMake project of its own, so that its steps know
//! nothing of the Rust half. Bootstrap's `llvm` settings become its defines.

use std::collections::BTreeMap;

use toml::Value;

use super::config::Config;
use crate::error::{Error, Result};
use crate::exec::{Input, Node};
use crate::plan::Planner;
use crate::plan::compilation::Compilation;
use crate::plan::system::cmake::Cmake;
use crate::recipe::{self, Arch, Define, Target};
use crate::store::{Store, TreeId};

/// Each define with the setting that changes it, if any, and its default. These are bootstrap's, but
/// for the suffix, which keeps an official stage 0 from loading this library in place of its own.
#[rustfmt::skip]
const DEFINES: [(&str, &str, &str); 21] = [
    ("LLVM_TARGETS_TO_BUILD", "targets", "AArch64;AMDGPU;ARM;BPF;Hexagon;LoongArch;MSP430;Mips;NVPTX;PowerPC;RISCV;Sparc;SystemZ;WebAssembly;X86"),
    ("LLVM_EXPERIMENTAL_TARGETS_TO_BUILD", "experimental-targets", "AVR;M68k;CSKY;Xtensa"),
    ("LLVM_VERSION_SUFFIX", "version-suffix", "-rust"),
    ("LLVM_LINK_LLVM_DYLIB", "link-shared", "OFF"),
    ("LLVM_STATIC_LINK_CXX_STDLIB", "static-libstdcpp", "OFF"),
    ("LLVM_ENABLE_LIBCXX", "use-libcxx", "OFF"),
    ("LLVM_ENABLE_ASSERTIONS", "assertions", "OFF"),
    ("LLVM_ENABLE_PLUGINS", "plugins", "OFF"),
    ("LLVM_ENABLE_WARNINGS", "enable-warnings", "OFF"),
    ("LLVM_ENABLE_ZSTD", "libzstd", "OFF"),
    ("LLVM_INCLUDE_TESTS", "tests", "OFF"),
    ("LLVM_TEMPORARILY_ALLOW_OLD_TOOLCHAIN", "allow-old-toolchain", "OFF"),
    ("LLVM_PARALLEL_LINK_JOBS", "link-jobs", "1"),
    ("LLVM_USE_LINKER", "use-linker", ""),
    ("LLVM_ENABLE_ZLIB", "", "FORCE_ON"),
    ("LLVM_USE_STATIC_ZSTD", "", "ON"),
    // FileCheck, for the suites.
    ("LLVM_INSTALL_UTILS", "", "ON"),
    ("LLVM_UNREACHABLE_OPTIMIZE", "", "OFF"),
    ("LLVM_ENABLE_LIBEDIT", "", "OFF"),
    ("LLVM_ENABLE_LIBXML2", "", "OFF"),
    ("LLVM_ENABLE_Z3_SOLVER", "", "OFF"),
];

/// Settings that hold flags, each with the variable that gets them.
const FLAGS: [(&str, &str); 3] = [
    ("cflags", "CFLAGS"),
    ("cxxflags", "CXXFLAGS"),
    ("ldflags", "LDFLAGS"),
];

pub struct OwnLlvm {
    source: TreeId,
    cmake: Cmake,
    flags: Vec<(&'static str, String)>,
}

impl OwnLlvm {
    pub fn new(config: &Config, target: &Target, store: &Store, tree: TreeId) -> Result<Self> {
        let place = ["build", "rustc", "config", "llvm", "build-config"];
        let defines = defines(config, target)
            .into_iter()
            .map(|(name, value)| Ok((name.try_into()?, Define::Text(value))));
        let keys = recipe::Cmake {
            dir: Some("llvm".to_owned().try_into().map_err(Error::failed)?),
            targets: Vec::new(),
            defines: (defines.collect::<Result<_, String>>())
                .map_err(|cause| target.error(&place, cause))?,
        };
        keys.check_defines(target, &place)?;
        let absent = || {
            let message = "`llvm` is `tree`, but the source has no src/llvm-project";
            target
                .error(&["build", "rustc", "llvm"], message)
                .help("use a release tarball, or a git checkout with that submodule")
        };
        let source = (store.subtree(tree, "src/llvm-project")?).ok_or_else(absent)?;
        let flags = FLAGS.iter().filter_map(|&(setting, variable)| {
            let own = target.spec.build.env.get(variable).cloned();
            let words = own.into_iter().chain([text(config.llvm(setting)?)]);
            Some((variable, Vec::from_iter(words).join(" ")))
        });
        Ok(Self {
            source,
            cmake: Cmake::of(keys, store, source, |_| absent())?,
            flags: flags.collect(),
        })
    }

    /// The installed LLVM and lld of a stage.
    pub fn compile(
        &self,
        planner: &mut Planner,
        compilation: &Compilation,
        processor: Option<&str>,
    ) -> Input {
        let mut own = Compilation {
            is_checked: false,
            ..compilation.clone()
        };
        let option = match planner.target.triple.arch {
            Arch::X86_64 => "arch",
            _ => "cpu",
        };
        (own.flags.c).extend(processor.map(|name| format!("-m{option}={name}")));
        own.variables.extend(self.flags.clone());
        let node = Node {
            name: format!("{}-llvm", compilation.name),
            ..self.cmake.node(planner, &own)
        };
        let node = node.input("src", Input::Tree(self.source));
        planner.add_once(node).output("out")
    }
}

fn defines(config: &Config, target: &Target) -> BTreeMap<String, String> {
    let is_on = |setting: &str| config.llvm(setting).and_then(Value::as_bool);
    let mut all = BTreeMap::new();
    let mut define = |name: &str, value: &str| all.insert(name.to_owned(), value.to_owned());
    for (name, setting, default) in DEFINES {
        define(name, &config.llvm(setting).map_or(default.into(), text));
    }
    for part in ["BENCHMARKS", "DOCS", "EXAMPLES"] {
        define(&format!("LLVM_INCLUDE_{part}"), "OFF");
    }
    define("LLVM_DEFAULT_TARGET_TRIPLE", &target.triple.to_string());
    let build_type = match (is_on("optimize"), is_on("release-debuginfo")) {
        (Some(false), _) => "Debug",
        (_, Some(true)) => "RelWithDebInfo",
        _ => "Release",
    };
    define("CMAKE_BUILD_TYPE", build_type);
    if is_on("thin-lto") == Some(true) {
        define("LLVM_ENABLE_LTO", "Thin");
    }
    let mut projects = vec!["lld"];
    projects.extend(
        ["clang", "polly"]
            .iter()
            .filter(|it| is_on(it) == Some(true)),
    );
    define("LLVM_ENABLE_PROJECTS", &projects.join(";"));
    let own = config.llvm("build-config").and_then(Value::as_table);
    for (name, value) in own.into_iter().flatten() {
        define(name, &text(value));
    }
    all
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Boolean(true) => "ON".to_owned(),
        Value::Boolean(false) => "OFF".to_owned(),
        other => other.to_string(),
    }
}
