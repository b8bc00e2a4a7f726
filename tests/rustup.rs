//! `dist.format: rustup`, as the real rustup installs it.

use crate::project::{HOST, Project};

/// A toolchain's layout. Packing a real one would take minutes, and rustup only copies the files.
const LAYOUT: &str = r#"
mkdir -p "$OUT"/{bin,lib/rustlib/{src/rust/library,"$TARGET"/{bin,lib},wasm32-unknown-unknown/lib}}
echo 'int puts(const char *); int main() { puts("rustc 1.96.0 (" EDITION ")"); }' |
  $CC -DEDITION="\"$(cat edition)\"" -x c - -o "$OUT/bin/rustc"
for tool in cargo cargo-clippy clippy-driver rustfmt cargo-fmt; do ln -s rustc "$OUT/bin/$tool"; done
cd "$OUT/lib/rustlib"
touch "$TARGET"/{lib/libstd.rlib,bin/{rust-lld,llvm-cov}} wasm32-unknown-unknown/lib/libcore.rlib
touch "src/rust/library/$(printf 'a long näme %.0s' {1..12}).rs""#;

fn toolchain(dist: &str) -> Project {
    let project = Project::script(LAYOUT, &format!("dist: {dist}"));
    project.edit("tool.yaml", "version: 1\n", "version: 1.96.0\n");
    project.write("src/edition", "first");
    project
}

fn rustup(project: &Project, script: &str) -> String {
    project.sh(&format!(
        r#"export RUSTUP_HOME=$PWD/rustup CARGO_HOME=$PWD/cargo RUSTUP_DIST_SERVER=file://$PWD/dist
        unset RUSTUP_TOOLCHAIN
        install() {{ rustup toolchain install --no-self-update "$@" >&2; }}
        {script}"#
    ))
}

#[test]
fn two_builds_of_one_version_install_side_by_side() {
    let project = toolchain("{format: rustup, date: 2026-01-02, channels: [1.96.0, stable]}");
    let built = project.run("build tool.yaml").ok();
    assert_eq!(built.json["artifacts"].as_array().unwrap().len(), 9);
    project.write("src/edition", "second");
    project.edit("tool.yaml", "2026-01-02", "2026-01-03");
    project.run("build tool.yaml").ok();
    project.sh("cd dist; sha256sum -c SHA256SUMS; cd dist; sha256sum -c ./*.sha256");

    let said = rustup(
        &project,
        "for name in 1.96.0-2026-01-02 1.96.0-2026-01-03 stable; do
           install $name; rustup run $name cargo-clippy
         done",
    );
    assert_eq!(
        said,
        "rustc 1.96.0 (first)\nrustc 1.96.0 (second)\nrustc 1.96.0 (second)\n"
    );

    // With the one further target, rustup has put down exactly what the gates tested.
    rustup(
        &project,
        &format!(
            "rustup target add --toolchain stable wasm32-unknown-unknown
             tar xf dist/tool-1.96.0-{HOST}.tar.xz
             diff -r -x 'manifest-*' -x 'multirust-*' -x components -x rust-installer-version \
               tool-1.96.0-{HOST} rustup/toolchains/stable-{HOST}"
        ),
    );
}

#[test]
fn components_come_and_go_by_their_usual_names() {
    let project = toolchain("{format: rustup}");
    project.run("build tool.yaml").ok();
    let listed = rustup(
        &project,
        "name=1.96.0-$(cd dist/dist; echo 2*)
         install $name --profile minimal
         rustup component add --toolchain $name clippy rust-src rustfmt
         rustup component remove --toolchain $name rustfmt
         rustup component list --toolchain $name --installed",
    );
    let expected =
        format!("cargo-{HOST}\nclippy-{HOST}\nrust-src\nrust-std-{HOST}\nrustc-{HOST}\n");
    assert_eq!(listed, expected);
}

#[test]
fn unchanged_bytes_keep_the_date_they_first_shipped_under() {
    let project = toolchain("{format: rustup, date: 2020-05-06}");
    project.run("build tool.yaml").ok();
    project.edit("tool.yaml", ", date: 2020-05-06", "");
    assert!(project.run("build tool.yaml").ok().steps("ran").is_empty());
    let dates = || project.sh("cd dist/dist; ls -d 2*").lines().count();
    assert_eq!(dates(), 1);
    project.write("src/edition", "second");
    project.run("build tool.yaml").ok();
    assert_eq!(dates(), 2);
}

#[test]
fn what_rustup_would_refuse_is_refused_first() {
    for (dist, cause) in [
        (
            "{format: rustup, channels: [ours]}",
            "no channel named `ours`",
        ),
        ("{format: rustup, date: 2026-02-30}", "is not a day"),
        ("{date: 2026-02-03}", "goes only with `format: rustup`"),
    ] {
        toolchain(dist).run("check tool.yaml").fails(2, cause);
    }
    let project = toolchain("{format: rustup}");
    project.edit("tool.yaml", "ln -s rustc", "ln -s absent");
    project
        .run("build tool.yaml")
        .fails(1, "`bin/cargo` leads to no installed file");
    assert!(project.tarballs().is_empty());
}
