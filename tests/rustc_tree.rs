//! What happens in a rustc tree before its first compiler is built. `ci/bench/rustc.py` runs the rest.

use crate::file_server::FileServer;
use crate::project::{HOST, Project};

#[test]
fn init_in_a_rustc_tree_writes_a_toolchain_recipe() {
    let project = Project::empty();
    for file in [
        "rust/Cargo.toml",
        "rust/src/bootstrap/Cargo.toml",
        "it's ours/Cargo.lock",
    ] {
        project.write(file, "");
    }
    project.write("rust/src/version", "1.100.0\n");
    project
        .run("init rust --workspace rust")
        .fails(2, "has no Cargo.lock");
    project.sh(r#""$BUILDER" init rust --workspace "it's ours""#);
    project
        .run(&format!("check rust/builder.yaml --target {HOST}"))
        .ok();
    let recipe = project.read("rust/builder.yaml");
    for part in [
        "1.100.0",
        "/it''s ours'}",
        "{stage0: official, llvm: official}",
        "against: official",
        "format: rustup",
    ] {
        assert!(recipe.contains(part), "{recipe}");
    }
}

#[test]
fn init_takes_the_trees_llvm_only_if_it_has_changed_or_was_never_released() {
    let project = tree("");
    project.write("tree/src/llvm-project/llvm/CMakeLists.txt", "");
    let chosen = |change: &str| {
        project.sh(&format!(
            r#"cd tree; commit() {{ git add -A; git -c user.name=T -c user.email=t@example.org commit -qm A; }}
            {change}; "$BUILDER" init >&2; "$BUILDER" check builder.yaml >&2
            sed -n 's/^  rustc: //p' builder.yaml; rm builder.yaml"#
        ))
    };
    let official = "{stage0: official, llvm: official}\n";
    assert_eq!(chosen("git init -q; commit"), official);
    let changed = "{stage0: official, llvm: tree}\n";
    assert_eq!(
        chosen("git tag 1.96.0; echo >>src/llvm-project/llvm/CMakeLists.txt"),
        changed
    );
    assert_eq!(chosen("commit"), changed);
    assert_eq!(
        chosen("git tag -f 1.96.0 >&2; mkdir src/ci; echo nightly >src/ci/channel"),
        "{stage0: pinned, llvm: tree}\n"
    );
}

/// `rust.yaml` with these `keys`, for a `tree` with just the files that planning reads.
fn tree(keys: &str) -> Project {
    let project = Project::empty();
    let head = "schema: 1\nname: rust\nversion: 1.96.0\nsource: {path: tree}";
    project.write("rust.yaml", &format!("{head}\n{keys}"));
    project.write("tree/src/version", "1.96.0\n");
    project.write("tree/src/bootstrap/Cargo.toml", "");
    project.write("tree/vendor/README", "");
    project
}

#[test]
fn plan_refuses_a_stage_0_and_an_own_llvm_of_other_versions() {
    let mut project = tree(
        "image: {from: rust, bare-packages: [llvm-22-dev]}\nbuild: {rustc: {}}\ninputs: {old: {rust: stable}}",
    );
    let _server = crate::toolchains::rust::serve(&mut project);
    project.run("plan rust.yaml").ok();
    project
        .run("plan rust.yaml --set build.rustc.stage0=old")
        .fails(2, "stage 0 is 1.85.1");
    project.write("tree/src/llvm-project/llvm/CMakeLists.txt", "");
    let with_own_llvm = |major| {
        let file = "tree/src/llvm-project/cmake/Modules/LLVMVersion.cmake";
        project.write(file, &format!("  set(LLVM_VERSION_MAJOR {major})\n"));
        project.run(r#"plan rust.yaml --set build.rustc.llvm=tree --set optimize.pgo=true --set train=[{"name":"a","run":"a"}]"#)
    };
    with_own_llvm(22).ok();
    with_own_llvm(23).fails(2, "the tree has LLVM 23");
    project.write("tree/src/version", "1.93.0\n");
    project
        .run("plan rust.yaml --set version=1.93.0")
        .fails(2, "stage 0 is 1.96.0");
}

#[test]
fn the_trees_llvm_is_built_once_a_stage_and_not_for_a_change_to_the_rust_half() {
    let project = tree(
        "image: rust\nbuild: {rustc: {llvm: tree}}
train: [{name: a, run: a}]\noptimize: {pgo: true}",
    );
    project.write("tree/src/llvm-project/llvm/CMakeLists.txt", "");
    let first_step = || {
        let ran = project.run("plan rust.yaml").ok();
        let steps = ran.json["steps"].as_array().unwrap().iter();
        let own =
            Vec::from_iter(steps.filter(|it| it["name"].as_str().unwrap().ends_with("-llvm")));
        let names = Vec::from_iter(own.iter().map(|it| it["name"].as_str().unwrap()));
        assert_eq!(names, ["instrument-llvm", "optimize-llvm"]);
        own[0]["key"].as_str().unwrap().to_owned()
    };
    let key = first_step();
    project.write("tree/compiler/patched.rs", "");
    assert_eq!(first_step(), key);
    project.write("tree/src/llvm-project/llvm/patched.cpp", "");
    assert_ne!(first_step(), key);
}

#[test]
fn the_profile_tool_and_the_headers_follow_an_llvm_that_the_image_lacks() {
    let mut project = tree(
        "image: {from: rust, bare-packages: [llvm-22-dev]}\ninputs: {old: {rust: stable}}
build: {rustc: {llvm: old, allocator: system}}\ntrain: [{name: a, run: a}]\noptimize: {pgo: true}",
    );
    let _server = crate::toolchains::rust::serve(&mut project);
    // The image's Rust is then the older one, and the step `stage0` gets as far as bootstrap.
    project.edit("rust.yaml", "1.96.0", "1.97.0");
    project.write("tree/src/version", "1.97.0\n");
    project.write("tree/Cargo.toml", "");
    let manifest = "[package]\nname = 'bootstrap'\nedition = '2021'\n[workspace]\n";
    project.write("tree/src/bootstrap/Cargo.toml", manifest);
    for name in ["bootstrap", "rustc", "rustdoc"] {
        let file = format!("tree/src/bootstrap/src/bin/{name}.rs");
        project.write(&file, "fn main() { panic!(\"no more of a tree\") }");
    }
    project.run("build rust.yaml").fails(1, "no more of a tree");

    project.write(
        "probe.sh",
        r#"cd "$TMPDIR"
        llvm-profdata --version | grep -o 'version 19'
        echo '#include "llvm/IR/LLVMContext.h"
              #include "llvm/IR/Module.h"
              int main() { llvm::LLVMContext context; llvm::Module module("m", context); return LLVM_VERSION_MAJOR; }' >probe.cc
        $CXX probe.cc $("$LLVM/bin/llvm-config" --cxxflags --link-shared --ldflags --libs) -fno-rtti $LDFLAGS -o probe
        llvm-readelf -d probe | grep -o 'libLLVM.*stable'
        LD_LIBRARY_PATH=$LLVM/lib ./probe || echo $?
        "$LLVM/bin/FileCheck" --version | grep -o 'version 19'"#,
    );
    assert_eq!(
        project.sh(r#""$BUILDER" shell stage0 <probe.sh"#),
        "version 19\nlibLLVM.so.19.1-rust-1.85.1-stable\n19\nversion 19\n"
    );
}

#[test]
fn a_checkouts_bootstrap_toml_applies_although_git_ignores_it() {
    let project = tree("image: rust\nbuild: {rustc: {}}");
    project.write("tree/.gitignore", "/bootstrap.toml\n");
    project.write("tree/bootstrap.toml", "include = ['mine.toml']\n");
    project.sh("git init -q tree");
    project
        .run("plan rust.yaml")
        .fails(2, "bootstrap.toml: `include` is not followed");
    project
        .run("plan rust.yaml --set source.exclude=[bootstrap.toml]")
        .ok();
}

#[test]
fn a_pinned_stage0_is_checked_and_installed_from_its_components() {
    let mut project = tree("image: host\nbuild: {rustc: {stage0: pinned}}");
    project.store = project.path("store");
    // Only the standard library is missing, which the step looks for last.
    project.sh(&format!(
        "mkdir -p www/dist/2026-04-16
        printf 'compiler_date=2026-04-16\\ncompiler_version=1.95.0\\n' > tree/src/stage0
        for name in rustc rust-std cargo; do
          top=$name-1.95.0-{HOST}; file=dist/2026-04-16/$top.tar.xz
          mkdir -p $top/$name/bin; touch $top/install.sh $top/$name/{{manifest.in,bin/$name}}
          tar cJf www/$file $top; echo $file=$(sha256sum < www/$file | head -c 64) >> tree/src/stage0
        done
        cp www/$file good; echo >> www/$file"
    ));
    let server = FileServer::of(project.path("www"));
    project.env.push(("RUSTUP_DIST_SERVER", server.url.clone()));

    let cargo = format!("dist/2026-04-16/cargo-1.95.0-{HOST}.tar.xz");
    let served = project.sh(&format!("sha256sum www/{cargo} | head -c 64"));
    project
        .run("build rust.yaml")
        .fails(1, &format!("got {served}"));

    project.sh(&format!("cp good www/{cargo}"));
    let ran = project.run("build rust.yaml").fails(1, "bootstrap");
    let cause = format!("it has no lib/rustlib/{HOST}/lib");
    assert!(ran.stderr.contains(&cause), "{}", ran.stderr);
}
