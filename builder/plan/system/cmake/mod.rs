//! `build.cmake`: configure, build and install with Ninja. The stage's flags become options of
//! the top directory, since many projects overwrite `CMAKE_C_FLAGS`.

use super::{BUILD_AND_CHECK, BuildSystem, Compilation, Compiled, Materials, Planner};
use crate::error::{Error, Result};
use crate::exec::Node;
use crate::recipe::{self, System, Target};
use crate::step::{self, Command};
use crate::store::{Store, TreeId};

pub struct Cmake(recipe::Cmake);

impl Cmake {
    pub fn new(
        keys: &recipe::Cmake,
        target: &Target,
        materials: &Materials,
        store: &Store,
    ) -> Result<Self> {
        Self::of(keys.clone(), store, materials.source, |file| {
            let place = ["build", "cmake", "dir"];
            target
                .error(&place, format_args!("the source has no {file}"))
                .help("`build.cmake.dir` names the folder of the top CMakeLists.txt")
        })
    }

    /// The project in `tree`. `absent` gets the path of the top file, if that is missing.
    pub(super) fn of(
        keys: recipe::Cmake,
        store: &Store,
        tree: TreeId,
        absent: impl FnOnce(&str) -> Error,
    ) -> Result<Self> {
        match absent_top_file(&keys, store, tree)? {
            Some(file) => Err(absent(&file)),
            None => Ok(Self(keys)),
        }
    }

    pub(super) fn node(&self, planner: &Planner, compilation: &Compilation) -> Node {
        let target = planner.target;
        let mut flags = planner.flags(compilation);
        if target.triple.system == System::WindowsMsvc {
            // CMake calls lld-link itself, which takes none of clang's flags.
            flags.link = vec!["-Brepro".to_owned()];
        }
        // CMake's checks see the flags of a plain build, and so agree in all stages.
        let command = planner
            .compile_command(
                compilation,
                &planner.toolchain.flags(target),
                include_str!("main.sh"),
            )
            .file("script.sh", BUILD_AND_CHECK)
            .file("build.sh", include_str!("build.sh"))
            .var("STAGE_CFLAGS", flags.c.join(" "))
            .var("STAGE_LDFLAGS", flags.link.join(" "));
        let command = with_configure(command, &self.keys(compilation), "src");
        planner
            .compile(compilation, command)
            .hint("Could NOT find|Could not find a package configuration", "`image: {from: llvm, packages: […]}` adds Debian packages, such as a library's `-dev`")
            .hint("or higher is required", "`image: host` builds with this machine's CMake")
            .hint("Build step for .* failed|could not find git for clone", "steps have no network: name the download under `inputs` and `build.inputs`, and define `FETCHCONTENT_SOURCE_DIR_NAME: $INPUTS/name`")
    }

    /// Counters are placed before LTO would begin, so the profile is the same without it.
    fn keys(&self, compilation: &Compilation) -> recipe::Cmake {
        let is_lto = |name: &str| {
            let switches = ["CMAKE_INTERPROCEDURAL_OPTIMIZATION", "LLVM_ENABLE_LTO"];
            switches.iter().any(|switch| name.starts_with(switch))
        };
        let mut keys = self.0.clone();
        if compilation.counts_only {
            (keys.defines).retain(|name, value| !is_lto(name) || is_false(&value.text()));
        }
        keys
    }
}

/// The constants that CMake's `if` takes for false.
fn is_false(value: &str) -> bool {
    ["", "0", "OFF", "NO", "FALSE", "N"].contains(&&*value.to_uppercase())
}

/// The path of the top CMakeLists.txt, if `tree` lacks it.
pub fn absent_top_file(
    keys: &recipe::Cmake,
    store: &Store,
    tree: TreeId,
) -> Result<Option<String>> {
    let file = keys.dir.as_ref().map_or_else(
        || "CMakeLists.txt".to_owned(),
        |dir| format!("{dir}/CMakeLists.txt"),
    );
    Ok(store.resolve(tree, &file)?.is_none().then_some(file))
}

/// Adds `configure.sh`, and `keys` as its variables. `source` is the folder that `$SRC/` stands for.
pub fn with_configure(command: Command, keys: &recipe::Cmake, source: &str) -> Command {
    // A path may start at `$SRC/` or `$INPUTS/`, which only the runner knows.
    let with_folder = |item: &str| match item.split_once('/') {
        Some(("$SRC", rest)) => step::path(&format!("{source}/{rest}")),
        Some(("$INPUTS", rest)) => step::path(&format!("inputs/{rest}")),
        _ => item.to_owned(),
    };
    let options = keys.defines.iter().map(|(name, value)| {
        let text = value.text();
        let items = text.trim_end_matches('\n').split(';').map(with_folder);
        format!("-D{name}={}", Vec::from_iter(items).join(";"))
    });
    let targets = keys.targets.iter().map(|name| &**name);
    command
        .file("configure.sh", include_str!("configure.sh"))
        .file("stage.cmake", include_str!("stage.cmake"))
        .var("BUILDER_DIR", keys.dir.as_deref().unwrap_or("."))
        .var("BUILDER_DEFINES", Vec::from_iter(options).join("\n"))
        .var("BUILDER_TARGETS", Vec::from_iter(targets).join("\n"))
}

impl BuildSystem for Cmake {
    fn compile(&self, planner: &mut Planner, compilation: &Compilation) -> Result<Compiled> {
        let node = self.node(planner, compilation);
        Ok(Compiled::by(planner.add(node), compilation))
    }
}
