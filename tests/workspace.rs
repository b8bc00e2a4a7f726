//! `cargo` entries: a workspace as training, benchmark and test.

use crate::project::{HOST, Project, Ran};

/// The product hands each call on to the image's real compiler.
const RUSTC: &str = r#"
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
  int status = 1;
  if (fork() == 0) _exit(execv("/usr/bin/rustc", words));
  wait(&status);
  return status != 0;
}"#;

fn project(entries: &str) -> Project {
    let script = r#"mkdir "$OUT/bin"; $CC -O2 $CFLAGS rustc.c $LDFLAGS -o "$OUT/bin/rustc""#;
    let project = Project::script(
        script,
        &format!("inputs: {{team: {{path: team}}}}\n{entries}"),
    );
    project.edit("tool.yaml", "image: llvm", "image: rust");
    project.write("src/rustc.c", RUSTC);
    project.write(
        "team/Cargo.toml",
        "[workspace]\nresolver = '2'\nmembers = ['app', 'broken']\n",
    );
    project.write("team/app/Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[lib]\ndoctest = false\n[features]\nfast = []\n[dependencies]\nitoa = '=1.0.15'\n");
    project.write(
        "team/app/src/lib.rs",
        "#![forbid(warnings)]\n#[cfg(not(all(ours, feature = \"fast\")))]\ncompile_error!(\"flags\");\n\
         pub const NOTE: &str = env!(\"NOTE\");\n\
         #[test] fn formats() { assert_eq!(itoa::Buffer::new().format(7), NOTE) }\n// no line end",
    );
    project.write(
        "team/broken/Cargo.toml",
        "[package]\nname = 'broken'\nedition = '2021'\n",
    );
    project.write("team/broken/src/lib.rs", "not Rust");
    project.write(
        "team/.cargo/config.toml",
        "build.rustflags = ['--cfg=ours', '--check-cfg=cfg(ours)']\nbuild.rustdocflags = ['--cfg=ours', '--check-cfg=cfg(ours)']\nbuild.rustc-wrapper = 'sccache'\n",
    );
    project.sh("cd team; RUSTC_WRAPPER= cargo generate-lockfile");
    project.write(
        "team/rust-toolchain.toml",
        "[toolchain]\nchannel = '1.0.0'\n",
    );
    project
}

const WORK: &str = "input: team, packages: [app], features: [fast], env: {NOTE: 7}";

#[test]
fn the_product_trains_on_a_workspace_offline_in_every_mode() {
    let project = project(&format!(
        "train: [{{name: team, cargo: {{{WORK}, modes: [check, debug, release, fresh, incremental]}}}}]\n\
         test: [{{name: team, cargo: {{{WORK}, modes: [debug]}}}}]\noptimize: {{pgo: true}}"
    ));
    assert!(
        project
            .run("build tool.yaml")
            .ok()
            .steps("ran")
            .contains(&"test:team")
    );
    let log = project.sh(r#""$BUILDER" logs train:team"#);
    // The incremental mode compiles the library once more than its dependency. `fresh` before it
    // has left a finished build, which it starts from.
    let counts = [
        "Checking app",
        "Compiling app",
        "Compiling itoa",
        "`release` profile",
    ]
    .map(|line| log.matches(line).count());
    assert_eq!(counts, [1, 4, 3, 1], "{log}");

    project.edit("team/app/src/lib.rs", "format(7)", "format(8)");
    let failed = project.run("build tool.yaml").fails(1, "test:team");
    assert!(
        failed.steps("ran").contains(&"train:team")
            && failed.steps("cached").contains(&"instrument")
    );
}

#[test]
fn a_workspace_without_a_lock_is_refused() {
    let project = project("test: [{name: team, cargo: {input: team}}]");
    project.sh("rm team/Cargo.lock");
    project
        .run("build tool.yaml")
        .fails(2, "`team`, which has no Cargo.lock");
}

#[test]
fn each_workspace_and_mode_is_a_benchmark_of_its_own() {
    let project = project(&format!(
        "benchmark:\n- {{name: team, cargo: {{{WORK}, modes: [check, incremental]}}}}\n\
         - {{name: other, cargo: {{input: other, modes: [check], packages: [other]}}}}"
    ));
    project.edit("tool.yaml", "inputs: {", "inputs: {other: {path: other}, ");
    project.sh("cargo new --lib --vcs none other; cd other; cargo generate-lockfile");
    project.run("build tool.yaml").ok();
    project.sh("tar xf dist/*.tar.xz");
    let compared = project
        .run(&format!(
            "compare tool.yaml --against tool-1-{HOST} --budget 1s"
        ))
        .ok();
    let timed = compared.json["comparisons"][0]["benchmarks"]
        .as_array()
        .unwrap()
        .iter();
    let names: Vec<_> = timed
        .map(|benchmark| benchmark["name"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["team:check", "team:incremental", "other"]);
}

#[test]
fn what_cargo_notes_of_its_compiler_is_no_result() {
    let project = project(&format!(
        "train: [{{name: t, run: rustc -V, all-processes: false}}]\noptimize: {{pgo: true}}\nrequire: {{speedup: 0.01}}\n\
         benchmark: [{{name: team, cargo: {{{WORK}, modes: [debug]}}}}]\ncompare: {{budget: 0.1}}"
    ));
    project.run("build tool.yaml --report r.md").ok();
    let report = project.read("r.md");
    assert!(
        report.contains("Same results as the plain build: team"),
        "{report}"
    );
}

#[test]
fn an_official_toolchain_lints_documents_and_finds_nothing_to_do() {
    let mut project = project(&format!(
        "test: [{{name: team, inputs: [official], cargo: {{{WORK}, modes: [clippy, doc]}}}}]\n\
         benchmark: [{{name: team, inputs: [official], cargo: {{{WORK}, modes: [clippy, doc, fresh]}}}}]"
    ));
    let _server = crate::toolchains::rust::serve(&mut project);
    project.edit(
        "tool.yaml",
        "inputs: {",
        "inputs: {official: {rust: 1.85, components: [clippy]}, ",
    );
    project
        .run("build tool.yaml")
        .fails(1, "needs bin/cargo-clippy");

    // Scripts that lead to the input spare packing a whole toolchain.
    let script = r#"mkdir "$OUT/bin"; cp nonce "$OUT"
        for name in rustc rustdoc cargo cargo-clippy; do
          printf '#!/bin/sh\necho ran %s "$@" >&2\nexec "$INPUTS/official/bin/%s" "$@"\n' $name $name >"$OUT/bin/$name"
        done; chmod +x "$OUT"/bin/*"#;
    let set = format!("--set=build.script={}", serde_json::Value::from(script));
    let run = |arguments: &str| Ran::of(project.command(arguments).arg(&set));
    run("--json build tool.yaml").ok();
    let log = project.sh(r#""$BUILDER" logs test:team"#);
    assert!(
        log.contains("ran cargo-clippy") && log.contains("test --config"),
        "{log}"
    );
    project.sh("tar xf dist/*.tar.xz");
    let compared = run(&format!(
        "--json compare tool.yaml --against tool-1-{HOST} --budget 0.1"
    ));
    let timed = &compared.ok().json["comparisons"][0]["benchmarks"];
    assert_eq!(
        [0, 1, 2].map(|index| timed[index]["name"].as_str().unwrap()),
        ["team:clippy", "team:doc", "team:fresh"]
    );

    project.edit(
        "team/app/src/lib.rs",
        "#[test]",
        "pub fn f() { return; }\n#[test]",
    );
    run("--json build tool.yaml").fails(1, "unneeded `return`");
}

#[test]
fn rust_analyzer_finds_the_workspaces_crates_offline() {
    let project = project(&format!(
        "test: [{{name: team, cargo: {{{WORK}, modes: [analyze]}}}}]"
    ));
    let image = "image: {from: rust, packages: [rust-web-analyzer]}";
    project.edit("tool.yaml", "image: rust", image);
    project
        .run("build tool.yaml")
        .fails(1, "needs bin/rust-analyzer");

    // The image's own stands in, and must come upon the registry's crate.
    let script = r#"mkdir "$OUT/bin"; cp nonce "$OUT"; printf '#!/bin/sh\nexec /usr/bin/rustc "$@"\n' >"$OUT/bin/rustc"
        printf '#!/bin/sh\n/usr/bin/rust-analyzer "$@" --with-deps --verbose 2>&1 | grep -q "itoa::Buffer"\n' >"$OUT/bin/rust-analyzer"
        chmod +x "$OUT"/bin/*"#;
    let set = format!("--set=build.script={}", serde_json::Value::from(script));
    Ran::of(project.command("--json build tool.yaml").arg(set)).ok();
}

#[test]
fn long_benchmarks_can_go_without_the_warm_up_and_with_three_rounds() {
    let project = project(
        "benchmark:
  - {name: small, cargo: {input: small, modes: [check]}}
  - {name: script, run: rustc --version}
compare: {budget: 0.01, rounds: 3, warm-up: false}",
    );
    project.edit("tool.yaml", "inputs: {", "inputs: {small: {path: small}, ");
    project.sh("cargo new --lib --vcs none small; cd small; cargo generate-lockfile");
    let ran = project
        .run("compare tool.yaml --set require.speedup=0.000000001")
        .ok();
    let comparison = &ran.json["comparisons"][0];
    assert_eq!(comparison["rounds"], 3);
    assert_eq!(comparison["benchmarks"][0]["method"], "turns");
    assert_eq!(comparison["benchmarks"][1]["method"], "wall-time");

    project
        .run("check tool.yaml --set compare.rounds=2")
        .fails(2, "from 3 to 20000 rounds");
}

#[test]
fn a_toolchain_that_is_slower_in_one_mode_does_not_ship_unasked() {
    let project = project(
        "benchmark: [{name: small, cargo: {input: small, modes: [check, release]}}]\n\
         compare: {against: today, budget: 0.1, turns: false}",
    );
    project.edit(
        "tool.yaml",
        "inputs: {",
        "inputs: {small: {path: small}, today: {path: today}, ",
    );
    project.sh("cargo new --lib --vcs none small; cd small; cargo generate-lockfile");
    // Ours gains more on `check` than it loses on `release`.
    let slowed = |sign: &str, seconds: u8| {
        format!(
            "#!/bin/sh\ncase $* in *{sign}*) sleep {seconds} ;; esac\nexec /usr/bin/rustc \"$@\"\n"
        )
    };
    project.write("today/bin/rustc", &slowed("emit=dep-info,metadata\\ ", 3));
    project.write("src/ours", &slowed("opt-level=3", 2));
    let set = r#"--set=build.script=install -D ours "$OUT/bin/rustc"; cp nonce "$OUT""#;
    let run = |more: &str| {
        Ran::of(
            project
                .command(&format!("--json build tool.yaml {more}"))
                .arg(set),
        )
    };
    run("").fails(
        1,
        "in `small:release`, the toolchain is slower than `today`",
    );
    run("--set require.speedup=0.001").ok();
}
