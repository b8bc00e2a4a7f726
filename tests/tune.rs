//! `builder tune`. The timed programs sleep for times so far apart that no load can change a verdict.

use serde_json::{Value, json};

use crate::project::{Project, Ran};
use crate::remote::server::Server;

const RECIPE: &str = r#"# What a team wrote.
schema: 1
name: nap
version: 1.10 # unquoted
source: {path: src}
image: llvm
build:
  env:
    CFLAGS: -DBASE # why
  script: |
    mkdir "$OUT/bin"
    $CC $CFLAGS nap.c -o "$OUT/bin/nap"

# Unseen work.
benchmark: [{name: nap, run: nap}]
test: [{name: passes, run: nap test}]
compare: {budget: 2s, precision: 25%}
tune:
  first: {build: {env: {CFLAGS: -DBASE -DFIRST=0}}}
  second: {build: {env: {CFLAGS: -DBASE -DSECOND=0}}}
  slow: {build: {env: {CFLAGS: -DBASE -DFIRST=200}}}
  wrong: {build: {env: {CFLAGS: -DBASE -DFIRST=0 -DANSWER=41}}}
  broken: {build: {env: {CFLAGS: -DBASE -DFIRST=0 -DSTATUS=1}}}
  same: {build: {env: {UNUSED: 1}}}
"#;

fn project() -> Project {
    let project = Project::empty();
    project.write("nap.yaml", RECIPE);
    let defaults = [("FIRST", 60), ("SECOND", 60), ("ANSWER", 42), ("STATUS", 0)]
        .map(|(name, value)| format!("#ifndef {name}\n#define {name} {value}\n#endif\n"));
    let main = r#"int main(int n, char **words) { usleep(1000 * FIRST); usleep(1000 * SECOND); printf("%d\n", ANSWER); return n > 1 ? STATUS : 0; }"#;
    let (nonce, defaults) = (project.nonce(), defaults.concat());
    let source = format!(
        "#include <stdio.h>\n#include <unistd.h>\nchar nonce[] = \"{nonce}\";\n{defaults}{main}\n"
    );
    project.write("src/nap.c", &source);
    project
}

fn candidate<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    let mut all = ran.json["candidates"].as_array().unwrap().iter();
    all.find(|candidate| candidate["name"] == name).unwrap()
}

#[test]
fn what_stacks_wins_and_is_written_into_the_recipe() {
    let project = project();
    let ran = project.run("tune nap.yaml --report plot.html").ok();
    let mut winners = ran.json["winners"].as_array().unwrap().clone();
    winners.sort_by_key(Value::to_string);
    assert_eq!(winners, ["first", "second"]);
    assert!(ran.json["speedup"].as_f64() > candidate(&ran, "first")["speedup"].as_f64());
    assert_eq!(candidate(&ran, "slow")["verdict"], "slower");
    for (name, reason) in [
        ("wrong", "output of benchmark"),
        ("broken", "test:passes"),
        ("same", "same files"),
    ] {
        let rejected = candidate(&ran, name)["rejected"].as_str().unwrap();
        assert!(rejected.contains(reason), "{rejected}");
    }
    let plot = project.read("plot.html");
    assert!(plot.contains("<circle") && plot.contains("Build time"));
    assert_eq!(project.read("nap.yaml"), RECIPE);

    let again = project.run("tune nap.yaml --write").ok();
    assert_eq!(again.json["compilations"], 0);
    assert_eq!(
        again.stderr.matches("start compare\n").count(),
        1,
        "only the confirmation is new"
    );
    let written =
        project
            .read("nap.yaml")
            .replacen("-DSECOND=0 -DFIRST=0", "-DFIRST=0 -DSECOND=0", 1);
    assert_eq!(
        written,
        RECIPE.replacen("-DBASE # why", "-DBASE -DFIRST=0 -DSECOND=0 # why", 1)
    );
}

#[test]
fn with_several_targets_only_the_measured_one_changes() {
    let project = project();
    let recipe = RECIPE
        .split("  second:")
        .next()
        .unwrap()
        .replace("-DFIRST=0", "-DFIRST=0 -DSECOND=0");
    let targets = "targets:\n  host:\n  x86_64-pc-windows-gnu: {benchmark: []}\n";
    project.write(
        "nap.yaml",
        &format!("{recipe}{targets}").replace('\n', "\r\n"),
    );
    project.run("tune nap.yaml --write").ok();
    let targets = targets.replace(
        "host:",
        "host: {build: {env: {CFLAGS: -DBASE -DFIRST=0 -DSECOND=0}}}",
    );
    assert_eq!(
        project.read("nap.yaml"),
        format!("{recipe}{targets}").replace('\n', "\r\n")
    );
}

#[test]
fn a_spent_budget_starts_no_build_of_builders_own_list() {
    let project = project();
    let ran = project
        .run("tune nap.yaml --set tune=null --budget 0.001 --write")
        .ok();
    for name in ["thin-lto", "no-pie", "o3", "mimalloc"] {
        assert_eq!(
            candidate(&ran, name)["rejected"],
            "the time budget has no room for it"
        );
    }
    assert_eq!(
        (&ran.json["winners"], &ran.json["speedup"]),
        (&json!([]), &Value::Null)
    );
    assert_eq!(project.read("nap.yaml"), RECIPE);
}

#[test]
fn mistakes_are_refused_before_anything_is_built() {
    let project = project();
    for (arguments, cause) in [
        (
            "check nap.yaml --set tune.x.build.evn={}",
            "unknown key `evn`",
        ),
        (
            "check nap.yaml --set tune.x.benchmark=[]",
            "a candidate cannot change `benchmark`",
        ),
        ("tune nap.yaml --set benchmark=[]", "nothing to time"),
        ("tune lua --write", "a bundled recipe cannot be changed"),
    ] {
        project.run(arguments).fails(2, cause);
    }
}

/// Prints whether `malloc`, also as the C library calls it, is the allocator's.
const ASKS: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int mi_is_in_heap_region(void *) __attribute__((weak));
size_t sallocx(void *, int) __attribute__((weak));
int mallctl(const char *, void *, size_t *, void *, size_t) __attribute__((weak));
int main(void) {
  char *text = strdup("text"), *huge = "";
  size_t size = sizeof huge;
  if (mallctl && !mallctl("opt.thp", &huge, &size, 0, 0) && !strcmp(huge, "always") && sallocx(text, 0) == 8)
    return puts("jemalloc-huge-pages") < 0;
  puts(mi_is_in_heap_region && mi_is_in_heap_region(text) ? "mimalloc" : sallocx && sallocx(text, 0) == 8 ? "jemalloc" : "libc");
  free(text);
}"#;

#[test]
fn an_allocator_replaces_malloc_in_programs_and_never_in_libraries() {
    let script =
        r#"mkdir "$OUT/bin"; $CC $LDFLAGS asks.c $LDFLAGS -s -o "$OUT/bin/asks"; eval "${MORE:-}""#;
    let project = Project::script(
        script,
        "test: [{name: asks, run: 'asks | grep -x $(cat $PREFIX/expected)'}]",
    );
    project.write("src/asks.c", ASKS);
    project.edit(
        "tool.yaml",
        "  script:",
        "  allocator: NAME\n  env: {MORE: echo NAME > $OUT/expected}\n  script:",
    );
    let recipe = project.read("tool.yaml");
    for allocator in ["jemalloc", "jemalloc-huge-pages", "mimalloc"] {
        project.write("tool.yaml", &recipe.replace("NAME", allocator));
        project.run("build tool.yaml").ok();
        let name = allocator.trim_end_matches("-huge-pages");
        let licence =
            format!("tar xOf dist/*.tar.xz --wildcards '*/share/doc/tool/LICENSE-{name}'");
        assert!(project.sh(&licence).contains("Copyright"));
    }
    project.edit(
        "tool.yaml",
        "$CC $LDFLAGS asks.c $LDFLAGS -s",
        "$CC -O2 $CFLAGS asks.c $LDFLAGS",
    );
    project.edit(
        "tool.yaml",
        "test:",
        "train: [{name: asks, run: asks}]\ntest:",
    );
    let optimized = project.run("build tool.yaml --set optimize.pgo=true").ok();
    assert_eq!(optimized.json["warnings"], json!([]));
    project.edit(
        "tool.yaml",
        "expected}",
        "expected; $CC -shared -fPIC asks.c $LDFLAGS -o $OUT/a.so}",
    );
    project
        .run("build tool.yaml")
        .fails(1, "went into the shared library a.so");

    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_library(b SHARED b.c)\n\
        add_executable(asks asks.c)\ntarget_link_libraries(asks b)\ninstall(TARGETS asks b)\n";
    project.write("src/CMakeLists.txt", lists);
    project.write(
        "src/b.c",
        "#include <stdlib.h>\nvoid *b(void) { return malloc(1); }\n",
    );
    project.edit("tool.yaml", "$(cat $PREFIX/expected)", "mimalloc");
    project.run("build tool.yaml --set build.cmake={}").ok();
}

#[test]
fn remote_workers_build_the_candidates_side_by_side() {
    let (server, mut project) = (Server::with_image(), project());
    server.welcome(&mut project, "");
    let recipe = RECIPE
        .split("  second:")
        .next()
        .unwrap()
        .replace("-DFIRST=0", "-DFIRST=0 -DSECOND=0");
    project.write(
        "nap.yaml",
        &format!("{recipe}  wrong: {{build: {{env: {{CFLAGS: -DANSWER=41}}}}}}\n"),
    );
    let ran = project.run("tune nap.yaml --runner remote").ok();
    assert_eq!(ran.json["winners"], json!(["first"]));
    assert!(
        candidate(&ran, "wrong")["rejected"]
            .as_str()
            .unwrap()
            .contains("output of benchmark")
    );
    let search = ran.stderr.split_once("   tune ").unwrap().1;
    let before_any_ended = search.split("ran plain").next().unwrap();
    assert!(before_any_ended.contains("   tune "), "{}", ran.stderr);
}
