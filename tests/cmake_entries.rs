//! `cmake` entries: a C and C++ project as training, benchmark and test.

use crate::project::{Project, Ran};

/// The product notes each call, and hands it on to the image's real program.
const TOOL: &str = r#"
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
  char path[4096];
  int status = 1;
  char *name = basename(words[0]);
  if (getenv("CALLS")) {
    snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR"), getenv("CALLS"));
    FILE *calls = fopen(path, "a");
    fputs(name, calls);
    for (int index = 1; index < count; index++) fprintf(calls, " %s", words[index]);
    fputs("\n", calls);
    fclose(calls);
  }
  snprintf(path, sizeof path, "/usr/lib/llvm-22/bin/%s", name);
  words[0] = path;
  if (fork() == 0) _exit(execv(path, words));
  wait(&status);
  return status != 0;
}"#;

const LISTS: &str = r##"
cmake_minimum_required(VERSION 3.20)
project(team C CXX)
file(WRITE "${CMAKE_SOURCE_DIR}/answer.h" "#define ANSWER ${ANSWER}\n")
add_library(part STATIC part.c)
add_executable(app app.cc)
target_link_libraries(app part)
add_executable(broken broken.c)
enable_testing()
add_test(NAME answers COMMAND app)
"##;

const WORK: &str = "input: team, dir: top, targets: [app], defines: {ANSWER: 42}";

fn project(programs: &str, entries: &str) -> Project {
    let script = format!(
        r#"mkdir "$OUT/bin"; $CC -O2 $CFLAGS tool.c $LDFLAGS -o "$OUT/bin/tool"
        for name in {programs}; do ln -s tool "$OUT/bin/$name"; done"#
    );
    let more = format!("inputs: {{team: {{path: team}}}}\n{entries}");
    let project = Project::script(&script, &more);
    project.write("src/tool.c", TOOL);
    project.write("team/top/CMakeLists.txt", LISTS);
    project.write("team/top/broken.c", "not C");
    project.write(
        "team/top/part.c",
        "#include \"answer.h\"\nint part(void) { return ANSWER; }",
    );
    project.write(
        "team/top/app.cc",
        "extern \"C\" int part();\nint main() { return part() != 42; }",
    );
    project
}

const ALL: &str = "clang clang++ ld.lld";

#[test]
fn the_product_trains_on_a_project_and_passes_its_tests() {
    let project = project(
        ALL,
        &format!(
            "train: [{{name: team, cmake: {{{WORK}, modes: [debug, thin-lto]}}}}]\n\
             test: [{{name: team, cmake: {{{WORK}, modes: [release]}}}}]\noptimize: {{pgo: true}}"
        ),
    );
    let built = project.run("build tool.yaml").ok();
    assert!(built.steps("ran").contains(&"train:team"));

    project.edit("team/top/app.cc", "!= 42", "!= 43");
    let failed = project.run("build tool.yaml").fails(1, "test:team");
    assert!(failed.steps("cached").contains(&"instrument"));
    let log = project.sh(r#""$BUILDER" logs test:team"#);
    assert!(log.contains("answers (Failed)"), "{log}");
}

#[test]
fn each_mode_times_its_own_work_and_no_other() {
    // The second `prepare` is that of a later round.
    let script = r#"export PROJECT=$INPUTS/team BUILDER_DIR=top BUILDER_DEFINES=-DANSWER=42 BUILDER_TARGETS=app
        export LINKING_MODES="link thin-lto"
        mkdir -p root/step; cp "$INPUTS"/scripts/* root/step; export BUILDER_ROOT=$PWD/root
        . root/step/project.sh
        for mode in debug release link thin-lto; do
          prepare $mode; prepare $mode; CALLS=$mode compile $mode; build/app
          echo $mode $(for call in ' -g .* -c ' ' -O3 .* -c ' ^ld.lld '^ld.lld .*thinlto'; do grep -c -- "$call" "$TMPDIR/$mode" || :; done)
        done"#;
    let entries = serde_json::json!([{"name": "calls", "run": script}]);
    let project = project(ALL, &format!("test: {entries}"));
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/builder/plan");
    project.sh(&format!(
        "mkdir scripts; cp '{scripts}'/{{compiling.sh,project.sh,system/cmake/{{configure.sh,stage.cmake}}}} scripts"
    ));
    project.edit(
        "tool.yaml",
        "inputs: {",
        "inputs: {scripts: {path: scripts}, ",
    );
    project.run("build tool.yaml").ok();
    let log = project.sh(r#""$BUILDER" logs test:calls"#);
    let expected = "debug 2 0 1 0\nrelease 0 2 1 0\nlink 0 0 1 0\nthin-lto 0 0 1 1\n";
    assert!(log.contains(expected), "{log}");
}

#[test]
fn each_mode_is_a_benchmark_whose_objects_are_its_results() {
    let project = project(
        ALL,
        &format!(
            "train: [{{name: t, run: clang --version}}]\noptimize: {{pgo: true}}\nrequire: {{speedup: 0.01}}\n\
             benchmark: [{{name: team, cmake: {{{WORK}, modes: [debug, link]}}}}]\ncompare: {{budget: 0.1}}"
        ),
    );
    project.run("build tool.yaml --report r.md").ok();
    let report = project.read("r.md");
    assert!(
        report.contains("Same results as the plain build: team:debug, team:link"),
        "{report}"
    );
}

#[test]
fn the_images_programs_never_stand_in_for_the_products() {
    for (programs, mode, needed) in [
        ("ld.lld", "debug", "clang"),
        ("clang clang++", "link", "ld.lld"),
    ] {
        let entries = format!("test: [{{name: team, cmake: {{{WORK}, modes: [{mode}]}}}}]");
        let failed = project(programs, &entries).run("build tool.yaml");
        failed.fails(1, &format!("needs bin/{needed}"));
    }
}

#[test]
fn an_input_that_is_no_project_is_refused_before_the_build() {
    let project = project(ALL, "test: [{name: ours, cmake: {input: team}}]");
    let refused = project.run("build tool.yaml");
    refused.fails(2, "`ours` compiles `team`, which has no CMakeLists.txt");
    for (keys, cause) in [
        ("input: taem", "`inputs` has no `taem`"),
        ("input: team, modes: [link, link]", "each once"),
        (
            "input: team, defines: {CMAKE_C_COMPILER: gcc}",
            "`cmake.env`",
        ),
    ] {
        let mut check = project.command("--json check tool.yaml");
        check.arg(format!("--set=test=[{{name: ours, cmake: {{{keys}}}}}]"));
        Ran::of(&mut check).fails(2, cause);
    }
}
