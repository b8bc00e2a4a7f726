//! `build.allocator`: links mimalloc or jemalloc into the product's programs, where it replaces the
//! C library's `malloc` with no change to the source. Every compilation gets it, the plain one too.

use serde_json::{Value, json};

use super::Planner;
use crate::dist::PickFiles;
use crate::error::{Error, Result};
use crate::exec::{Context, Input, NodeId, Role, Task};
use crate::inspect::{self, Binary};
use crate::recipe::{Arch, BuildSystem, InnerPath, Malloc, Source, Target};
use crate::step::{self, Command};
use crate::store::{TreeBuilder, TreeId};
use crate::yaml;

/// The folder of a step that holds `liballocator.a`.
pub const FOLDER: &str = "allocator";

const JEMALLOC_LICENCE: &str = "usr/share/doc/libjemalloc-dev/copyright";

/// What to fetch for `Materials::allocator`.
pub fn source(target: &Target) -> Result<Option<Source>> {
    let arch = match target.triple.arch {
        Arch::X86_64 => "amd64",
        Arch::Aarch64 => "arm64",
    };
    let text = match target.spec.build.allocator {
        None => return Ok(None),
        Some(Malloc::Mimalloc) => "{debian: mimalloc, paths: [LICENSE, include, src]}".to_owned(),
        Some(Malloc::Jemalloc | Malloc::JemallocHugePages) => {
            let paths = format!("['usr/lib/*/libjemalloc_pic.a', {JEMALLOC_LICENCE}]");
            format!("{{deb: 'libjemalloc-dev:{arch}', paths: {paths}}}")
        }
    };
    yaml::parse(FOLDER, &text)?.decode().map(Some)
}

/// Adds the node that makes the library, if the recipe names one.
pub(super) fn library(planner: &mut Planner) -> Option<Input> {
    let source = planner.materials.allocator?;
    let command = planner
        .command(include_str!("allocator.sh"))
        .output("OUT", "out");
    let node = planner
        .step(FOLDER, command)
        .input("source", Input::Tree(source));
    Some(
        planner
            .add(node.after(planner.prerequisites.clone()))
            .output("out"),
    )
}

/// Adds the node whose output has the allocator's licence, which must go wherever its code goes.
pub(super) fn licence(planner: &mut Planner) -> Result<Option<Input>> {
    let spec = &planner.target.spec;
    let Some((allocator, source)) = spec.build.allocator.zip(planner.materials.allocator) else {
        return Ok(None);
    };
    let (name, file) = match allocator {
        Malloc::Mimalloc => ("mimalloc", "LICENSE"),
        Malloc::Jemalloc | Malloc::JemallocHugePages => ("jemalloc", JEMALLOC_LICENCE),
    };
    let path = |text: String| InnerPath::try_from(text).map_err(Error::failed);
    let installed = path(format!("share/doc/{}/LICENSE-{name}", spec.name))?;
    let task = PickFiles {
        files: [(installed, path(file.to_owned())?)].into(),
        skip_missing: false,
    };
    let node = planner.task("allocator-licence", task);
    let node = planner.add(node.input("source", Input::Tree(source)));
    Ok(Some(node.output("")))
}

/// Gives a compilation's command the linker's option.
pub(super) fn link(mut command: Command, target: &Target) -> Command {
    // An archive may be named twice in one link. Asking for a name that only it has takes it in
    // even where the C library comes first, as in rustc's links.
    let (symbol, libraries) = match target.spec.build.allocator {
        None => return command,
        Some(Malloc::Mimalloc) => ("mi_malloc", "-lpthread"),
        Some(Malloc::Jemalloc) => ("mallocx", "-lm,-lpthread,-ldl"),
        Some(Malloc::JemallocHugePages) => ("builder_huge_pages", "-lm,-lpthread,-ldl"),
    };
    let archive = step::path(&format!("{FOLDER}/liballocator.a"));
    let variable = match target.spec.build.system {
        BuildSystem::Cmake(_) => "BUILDER_PROGRAM_LDFLAGS",
        _ => "LDFLAGS",
    };
    let flags = command.env.entry(variable.to_owned()).or_default();
    *flags += &format!(" -Wl,--undefined={symbol},{archive},{libraries}");
    command
}

/// Adds the gate that the allocator is in a program of `product`, and in none of its libraries.
pub(super) fn gate(planner: &mut Planner, product: Input) -> Option<NodeId> {
    let check = IsLinked(planner.target.spec.build.allocator?);
    let node = planner
        .task("allocator-check", check)
        .input("installed", product);
    Some(planner.add(node.role(Role::Rules)))
}

struct IsLinked(Malloc);

impl Task for IsLinked {
    fn identity(&self) -> Value {
        json!({"allocator-check": 1, "allocator": self.0})
    }

    fn run(&self, context: &Context) -> Result<TreeId> {
        // Each starts its messages so, and that text outlasts stripping.
        let sign = regex::bytes::Regex::new(match self.0 {
            Malloc::Mimalloc => "mimalloc: error: ",
            Malloc::Jemalloc | Malloc::JemallocHugePages => "<jemalloc>: ",
        })?;
        let (store, mut is_linked) = (context.store, false);
        for (path, digest) in store.files(context.input("installed")?)? {
            let binary = Binary::read(&store.path(digest)?, &path).ok().flatten();
            let kind = binary.and_then(|binary| Some(binary.parts.first()?.kind));
            if !matches!(
                kind,
                Some(inspect::Role::Program | inspect::Role::SharedLibrary)
            ) || !sign.is_match(&store.bytes(digest)?)
            {
                continue;
            }
            if kind == Some(inspect::Role::SharedLibrary) {
                return Err(Error::failed(format!(
                    "the allocator went into the shared library {path}, where it could be handed memory from another one"
                ))
                .help("outside CMake, `build.allocator` is for products that link only programs"));
            }
            is_linked = true;
        }
        if !is_linked {
            return Err(
                Error::failed("`build.allocator` is in none of the installed programs")
                    .help("the build must pass `$LDFLAGS` to the linker"),
            );
        }
        TreeBuilder::new(store).finish()
    }
}
