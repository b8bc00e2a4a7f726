//! The plans of recipes/rustc.yaml, over a tree with just the files that planning reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::error::Result;
use crate::exec::{Action, Graph, Input, Load};
use crate::fetch::{Fetcher, Lock, LockMode};
use crate::image::Rootfs;
use crate::plan::{self, Goal, Materials, Variant};
use crate::recipe::{Choices, Recipe};
use crate::settings::Settings;
use crate::step;
use crate::store::{Store, TreeBuilder};

const LINUX: &str = "x86_64-unknown-linux-gnu: {}";
const MAC: &str =
    "aarch64-apple-darwin: {image: host, build: {rustc: {llvm: image}}, optimize: {bolt: []}}";
const LLVM: (&str, &str) = ("src/llvm-project/llvm/CMakeLists.txt", "");

fn graph(target: &str, set: &[&str], files: &[(&str, &str)]) -> Result<Graph> {
    let home = tempfile::tempdir()?;
    let store = Store::open(&home.path().join("store"))?;
    let file = home.path().join("rustc.yaml");
    std::fs::write(
        &file,
        format!(
            "{}targets:\n  {target}\n",
            include_str!("../../../../recipes/rustc.yaml")
        ),
    )?;
    let set = ["benchmark=[]"].iter().chain(set);
    let set = set.map(ToString::to_string).collect();
    let recipe = Recipe::load(
        &file,
        &Choices {
            targets: Vec::new(),
            set,
        },
        &store,
    )?;
    let target = &recipe.targets[0];

    let mut source = TreeBuilder::new(&store);
    let least = [
        ("src/version", "1.96.0\n"),
        ("src/bootstrap/Cargo.toml", ""),
        ("vendor/crate", ""),
    ];
    for (path, text) in least.iter().chain(files) {
        source.file(path, text, false)?;
    }
    let empty = TreeBuilder::new(&store).finish()?;
    let inputs: BTreeMap<_, _> = target
        .spec
        .inputs
        .keys()
        .map(|name| (name.clone(), empty))
        .collect();
    let rootfs = Rootfs {
        tree: Some(empty),
        env: BTreeMap::new(),
    };
    let materials = Materials {
        commit: None,
        against: None,
        allocator: None,
        source: source.finish()?,
        toolchain: plan::Toolchain::resolve(target, &BTreeMap::new()),
        runtime: None,
        reach: crate::plan::Reach::Native,
        crates: inputs.clone(),
        inputs,
        rootfs,
    };

    let (settings, lock) = (
        Settings::default(),
        Lock::open(&recipe.lock_file, LockMode::Frozen)?,
    );
    let system = plan::build_system(target, &materials, &Fetcher::new(&store, &settings, &lock))?;
    let goal = Goal {
        variant: Variant::Optimized,
        profiles: None,
        tests: true,
        benchmarks: false,
    };
    let mut graph = Graph::new("rustc");
    plan::plan(&mut graph, target, &materials, &*system, goal)?;
    Ok(graph)
}

fn variable(graph: &Graph, step: &str, name: &str) -> String {
    match graph
        .nodes()
        .find(|(_, node)| node.name == step)
        .map(|(_, node)| &node.action)
    {
        Some(Action::Run(command)) => step::display(&command.env[name]),
        _ => panic!("no step {step}"),
    }
}

/// Each node with those it reads, then what the compiler that ships is built with.
fn describe(graph: &Graph) -> String {
    let mut text = String::new();
    for (_, node) in graph.nodes() {
        let read = node.inputs.values().filter_map(|input| match input {
            Input::Output(id, _) => Some(graph[*id].name.as_str()),
            Input::Tree(_) => None,
        });
        let read: std::collections::BTreeSet<&str> = read.collect();
        writeln!(
            text,
            "{} ← [{}]",
            node.name,
            Vec::from_iter(read).join(", ")
        )
        .unwrap();
    }
    for name in ["RUSTFLAGS", "RUSTC_LTO", "RUSTC_LINKER", "BOOTSTRAP_TOML"] {
        writeln!(
            text,
            "{name}: {}",
            variable(graph, "optimize-compiler", name)
        )
        .unwrap();
    }
    text
}

/// The nodes of `after` that differ from those of `before` in what they are told to do.
fn changed(before: &Graph, after: &Graph) -> Vec<String> {
    let command = |graph: &Graph, name: &str| {
        graph
            .nodes()
            .find(|(_, node)| node.name == name)
            .map(|(_, node)| match &node.action {
                Action::Run(command) => format!("{command:?}"),
                Action::Task(task) => task.identity().to_string(),
            })
    };
    let names = after.nodes().map(|(_, node)| node.name.clone());
    // The archive of profiles records the whole `build` key.
    names
        .filter(|name| name != "pack-profiles" && command(before, name) != command(after, name))
        .collect()
}

#[test]
fn linux() {
    insta::assert_snapshot!(describe(&graph(LINUX, &[], &[]).unwrap()));
}

#[test]
fn mac_has_pgo_without_bolt() {
    insta::assert_snapshot!(describe(&graph(MAC, &[], &[]).unwrap()));
}

#[test]
fn offload_brings_openmp_and_the_trees_llvm_with_its_own_stages() {
    let graph = graph(LINUX, &["offload=true"], &[LLVM, ("tests/ui/a.rs", "")]).unwrap();
    insta::assert_snapshot!(describe(&graph));
    assert!(variable(&graph, "instrument-llvm", "STAGE_CFLAGS").contains("-fprofile-generate"));
    assert!(variable(&graph, "optimize-llvm", "STAGE_CFLAGS").contains("-fprofile-use"));
    assert_eq!(variable(&graph, "suites", "SUITES"), "tests/ui");
}

#[test]
fn bootstraps_settings_reach_the_trees_llvm() {
    let set = [
        "build.rustc={llvm: tree, target-cpu: x86-64-v3}",
        "build.env.CXXFLAGS=-DEVERYWHERE",
        "build.rustc.config.llvm={targets: X86, assertions: true, polly: true, cxxflags: -DOURS, build-config: {LLVM_ENABLE_ZLIB: no}}",
    ];
    let graph = graph(LINUX, &set, &[LLVM]).unwrap();
    let of = |stage, name| variable(&graph, &format!("{stage}-llvm"), name);
    let defines = of("optimize", "BUILDER_DEFINES");
    for define in [
        "-DLLVM_TARGETS_TO_BUILD=X86",
        "-DLLVM_ENABLE_ASSERTIONS=ON",
        "-DLLVM_ENABLE_PROJECTS=lld;polly",
        "-DLLVM_ENABLE_ZLIB=no",
        "-DLLVM_LINK_LLVM_DYLIB=ON",
        "-DLLVM_ENABLE_LTO=Thin",
    ] {
        assert!(defines.lines().any(|line| line == define), "{define}");
    }
    assert!(!of("instrument", "BUILDER_DEFINES").contains("LTO"));
    assert!(of("optimize", "CXXFLAGS").starts_with("-DEVERYWHERE -DOURS"));
    assert!(of("optimize", "STAGE_CFLAGS").contains("-march=x86-64-v3"));
}

#[test]
fn another_libllvm_allocator_or_target_and_other_components_leave_the_compilers_steps() {
    let usual = graph(LINUX, &[], &[]).unwrap();
    let with = |set| changed(&usual, &graph(LINUX, &[set], &[]).unwrap());
    assert_eq!(with("build.rustc.llvm=image"), ["instrument", "optimize"]);
    assert_eq!(
        with("build.rustc.components=[cargo]"),
        ["files", "instrument", "merge", "optimize"]
    );
    assert_eq!(with("build.rustc.huge-pages=false"), ["jemalloc"]);
    assert_eq!(
        with("build.rustc.std-targets=[wasm32-wasip1]"),
        ["instrument-library", "optimize-library"]
    );
    assert!(with("build.rustc.components=[rust-src, rustfmt, clippy, cargo]").is_empty());
}

#[test]
fn another_processor_needs_no_new_training() {
    for llvm in ["build.rustc.llvm=official", "build.rustc.llvm=tree"] {
        let usual = graph(LINUX, &[llvm], &[LLVM]).unwrap();
        let newer = graph(LINUX, &[llvm, "build.rustc.target-cpu=x86-64-v3"], &[LLVM]).unwrap();
        let changed = changed(&usual, &newer);
        assert!(
            changed.iter().all(|name| name.starts_with("optimize-")),
            "{changed:?}"
        );
        let flags = variable(&newer, "optimize-compiler", "RUSTFLAGS");
        assert!(flags.contains("-Ctarget-cpu=x86-64-v3"));
    }
}

#[test]
fn a_define_that_builder_chooses_is_refused_where_it_was_typed() {
    let set = [
        "build.rustc={llvm: tree, config: {llvm: {targets: X86}}}",
        "build.rustc.config.llvm.build-config.CMAKE_AR=ar",
    ];
    let error = graph(LINUX, &set, &[LLVM]).err().unwrap().to_string();
    assert!(error.contains("builder chooses `CMAKE_AR`"), "{error}");
    assert!(error.contains("build-config.CMAKE_AR=ar"), "{error}");
}

#[test]
fn an_input_can_be_stage_0() {
    let has_given = |set| {
        let graph = graph(LINUX, set, &[]).unwrap();
        let mut first = graph.nodes().filter(|(_, node)| node.name == "bootstrap");
        first.next().unwrap().1.inputs.contains_key("given")
    };
    assert!(has_given(&[]));
    assert!(!has_given(&["build.rustc.stage0=image"]));
}

#[test]
fn only_the_instrumented_programs_go_without_lto() {
    let graph = graph(LINUX, &[], &[]).unwrap();
    for part in ["compiler", "cargo", "clippy", "rustdoc"] {
        let of = |stage, name| variable(&graph, &format!("{stage}-{part}"), name);
        assert_eq!(of("instrument", "RUSTC_LTO"), "off");
        assert_eq!(of("optimize", "RUSTC_LTO"), "thin");
        assert!(of("instrument", "RUSTFLAGS").contains("-Cprofile-generate"));
        assert!(of("optimize", "RUSTFLAGS").contains("-Cprofile-use"));
    }
    assert_eq!(variable(&graph, "instrument-library", "RUSTFLAGS"), "");
    assert_eq!(variable(&graph, "optimize-library", "RUSTFLAGS"), "");
}

#[test]
fn the_profile_is_judged_by_the_compilers_own_warnings() {
    let graph = graph(LINUX, &[], &[]).unwrap();
    let (_, check) = graph
        .nodes()
        .find(|(_, node)| node.name == "profile-check")
        .unwrap();
    assert!(
        matches!(&check.inputs["records"], Input::Output(id, _) if graph[*id].name == "optimize-compiler")
    );
}

#[test]
fn a_workspace_is_compiled_on_all_cores() {
    let graph = graph(LINUX, &[], &[]).unwrap();
    let steps = graph.nodes().map(|(_, node)| node);
    let loads = steps.filter_map(|node| node.name.ends_with(":workspace").then_some(node.load));
    assert_eq!(Vec::from_iter(loads), [Load::Heavy; 3]);
}

#[test]
fn skipped_tests_exist_and_have_reasons() {
    let with = |skip| {
        let set = format!("build.rustc.skip={skip}");
        graph(LINUX, &[&set], &[("tests/ui/a.rs", "")])
    };
    let graph = with("{tests/ui/a.rs: needs a network}").unwrap();
    assert_eq!(variable(&graph, "suites", "SKIPPED"), "tests/ui/a.rs");
    for (skip, cause) in [
        ("{tests/ui/b.rs: gone}", "the source has no tests/ui/b.rs"),
        ("{tests/ui/a.rs: ' '}", "with no reason"),
    ] {
        let error = with(skip).err().unwrap();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn the_version_string_follows_the_source_and_not_the_host() {
    let description = |target, files: &[_], step| {
        let config: toml::Table =
            variable(&graph(target, &[], files).unwrap(), step, "BOOTSTRAP_TOML")
                .parse()
                .unwrap();
        config["build"]["description"].as_str().unwrap().to_owned()
    };
    let first = description(LINUX, &[], "optimize-library");
    // The standard library is refused by a compiler with any other version string.
    assert_eq!(description(LINUX, &[], "optimize-compiler"), first);
    assert_eq!(description(MAC, &[], "optimize-library"), first);
    assert_ne!(
        description(LINUX, &[("compiler/patched.rs", "")], "optimize-library"),
        first
    );
}

#[test]
fn a_nightlys_version_string_has_one_word_in_brackets() {
    let words = |set: &[_], channel| {
        let graph = graph(LINUX, set, &[("src/ci/channel", channel)]).unwrap();
        let config = variable(&graph, "optimize-library", "BOOTSTRAP_TOML");
        let config: toml::Table = config.parse().unwrap();
        let description = config["build"]["description"].as_str().unwrap();
        description.split(' ').count()
    };
    assert_eq!(words(&[], "stable\n"), 2);
    assert_eq!(words(&[], "nightly\n"), 1);
    let chosen = ["build.rustc.config={rust.channel: nightly, build.description: our own}"];
    assert_eq!(words(&chosen, "stable\n"), 1);
}

#[test]
fn std_targets_are_those_that_the_tree_lists() {
    let list = [(
        "compiler/rustc_target/src/spec/mod.rs",
        "supported_targets! {\n    (\"wasm32-wasip1\", wasm32_wasip1),\n}\n",
    )];
    let with = |names| graph(LINUX, &[&format!("build.rustc.std-targets={names}")], &list);
    assert!(with("[wasm32-wasip1, ours.json]").is_ok());
    let error = with("[wasm32-wasi]").err().unwrap().to_string();
    assert!(error.contains("no target `wasm32-wasi`") && error.contains("mean `wasm32-wasip1`"));
}

#[test]
fn bolts_options_are_rustcs_unless_the_recipe_has_others() {
    let folding = |set| {
        let flags = variable(&graph(LINUX, set, &[]).unwrap(), "bolt", "BOLT_FLAGS");
        Vec::from_iter(flags.lines().filter(|flag| flag.contains("icf"))).join(" ")
    };
    assert_eq!(folding(&[]), "-icf=all");
    assert_eq!(folding(&["optimize.bolt-flags=[--icf=none]"]), "--icf=none");
}

#[test]
fn the_recipe_overrides_the_trees_file_which_overrides_the_defaults() {
    let own = "\u{feff}profile = 'compiler'\r\nbuild.rustc = '/home/me/rustc'\r\n[rust]\r\nlto = 'off'\r\ncodegen-units = 4\r\n";
    let graph = graph(
        LINUX,
        &["build.rustc.config.rust.lto=fat"],
        &[("bootstrap.toml", own)],
    )
    .unwrap();
    assert_eq!(variable(&graph, "optimize-compiler", "RUSTC_LTO"), "fat");
    let config = variable(&graph, "optimize-library", "BOOTSTRAP_TOML");
    assert!(
        config.contains("codegen-units = 4")
            && !config.contains("/home/me")
            && !config.contains("profile")
    );
}

#[test]
fn mistakes_are_named_before_any_build() {
    for (target, set, cause) in [
        (LINUX, "build.rustc.llvm=tree", "no src/llvm-project"),
        (LINUX, "build.rustc.llvm=ours", "`inputs` has no `ours`"),
        (
            LINUX,
            "train=[{name: a, run: b, pgo-only: true}]",
            "BOLT needs a `train` entry",
        ),
        (
            LINUX,
            "test=[{name: a, run: b, pgo-only: true}]",
            "belongs in `train` only",
        ),
        (LINUX, "build.rustc.stage0=beta", "`inputs` has no `beta`"),
        (LINUX, "build.rustc.target-cpu=native", "name a processor"),
        (
            LINUX,
            "build.rustc.config.rust.jemalloc=true",
            "`build.rustc.allocator`",
        ),
        (LINUX, "build.rustc.config=rust.lto", "TOML parse error"),
        (LINUX, "build.rustc.components=[miri]", "miri"),
        (
            LINUX,
            "build.rustc.suites=[tests/ui]",
            "the source has no tests/ui",
        ),
        (LINUX, "version=1.97.0", "the source is Rust 1.96.0"),
        (LINUX, "version=1.85.0", "builds Rust 1.92 and later"),
        (LINUX, "inputs.official.rust=1.94", "stage 0 is 1.94"),
        (LINUX, "inputs.official.rust=1.97.1", "stage 0 is 1.97.1"),
        (
            LINUX,
            "build.rustc.std-targets=[bogus]",
            "`bogus` is no target",
        ),
        (
            MAC,
            "build.rustc.huge-pages=true",
            "needs jemalloc on Linux",
        ),
        (
            "x86_64-pc-windows-gnu: {}",
            "optimize.bolt=[]",
            "for Linux and macOS",
        ),
    ] {
        let error = graph(target, &[set], &[]).err().unwrap();
        assert!(
            error.message.contains(cause) && error.exit_status() == 2,
            "{set}: {error}"
        );
    }
}
