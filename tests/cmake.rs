//! `build.cmake`, and `init` for it.

use crate::project::{HOST, Project, Ran};

/// It overwrites the flags, as many projects do, and has a shared library and a second program.
const LISTS: &str = r#"cmake_minimum_required(VERSION 3.16)
project(calc VERSION 2.1 LANGUAGES C)
set(CMAKE_C_FLAGS "-Wall")
add_library(evaluate STATIC evaluate.c)
add_library(describe SHARED describe.c)
add_executable(calc main.c)
target_link_libraries(calc evaluate describe)
add_executable(other EXCLUDE_FROM_ALL main.c)
"#;

fn calc(lists: &str, cmake: &str) -> Project {
    let calc = Project::calc();
    calc.write("src/CMakeLists.txt", &format!("{LISTS}{lists}"));
    let recipe = calc.read("calc.yaml");
    let (start, end) = (
        recipe.find("  script:").unwrap(),
        recipe.find("train:").unwrap(),
    );
    calc.write(
        "calc.yaml",
        &format!("{}  cmake: {cmake}\n{}", &recipe[..start], &recipe[end..]),
    );
    calc
}

#[test]
fn init_gives_pgo_and_bolt_even_without_install_rules() {
    // CMake learns where libraries lie from `clang -v`, which every stage must leave as it is.
    let calc = calc("find_library(MATHS m REQUIRED)\n", "{}");
    calc.write("src/train.txt", &calc.read("work/train.txt"));
    Ran::of(
        calc.command("init src --train")
            .arg("calc \"$SRC/train.txt\""),
    )
    .ok();
    let ran = calc.run("build src/builder.yaml").ok();
    assert!(
        ["profile-check", "bolt-check"]
            .iter()
            .all(|step| ran.steps("ran").contains(step))
    );
    let top = format!("calc-2.1-{HOST}");
    assert_eq!(
        calc.sh(&format!("tar xf dist/{top}.tar.xz; cd {top}; readelf -S bin/calc | grep -c bolt.org.text; find . -type f | sort")),
        "1\n./bin/calc\n./lib/libdescribe.so\n./lib/libevaluate.a\n"
    );
    assert_eq!(
        calc.sh(&format!("{top}/bin/calc work/train.txt")),
        calc.sh("cc src/*.c -o stock; ./stock work/train.txt")
    );
}

#[test]
fn only_the_instrumented_build_goes_without_lto_and_its_profile_fits() {
    let lists = "message(STATUS \"lto=<${CMAKE_INTERPROCEDURAL_OPTIMIZATION}>\")\n";
    let calc = calc(
        lists,
        "{defines: {CMAKE_INTERPROCEDURAL_OPTIMIZATION: true}}",
    );
    let ran = calc.run("build calc.yaml --set optimize.bolt=[]").ok();
    assert!(ran.steps("ran").contains(&"profile-check"));
    let said =
        r#"for step in instrument optimize; do "$BUILDER" logs $step | grep -o 'lto=<.*>'; done"#;
    assert_eq!(calc.sh(said), "lto=<>\nlto=<true>\n");
}

#[test]
fn defines_arrive_as_text_and_the_tools_are_the_compilers_own() {
    let lists = r#"install(TARGETS calc describe other)
file(WRITE ${CMAKE_BINARY_DIR}/seen "${TEXT}\n${LIST}\n${SET}\n${FILE}\n${CMAKE_AR}\n${CMAKE_RANLIB}\n${CMAKE_C_COMPILER_AR}\n${LLVM_PROFDATA}\n")
install(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION .)
"#;
    let defines = r#"{TEXT: "it's $(a) `b` é", LIST: [1.10, b], SET: {b: true, a: true, c: false}, FILE: $SRC/main.c}"#;
    let calc = calc(
        lists,
        &format!("{{targets: [calc], defines: {defines}}}\n  check: $BUILD/calc --version"),
    );
    calc.run("build calc.yaml --set optimize=null --set build.cmake.defines.SET.d=true")
        .ok();
    let seen = calc.sh("tar xf dist/*.tar.xz; ls calc-*/bin; sed 's|/usr/.*bin/||' calc-*/seen");
    assert_eq!(
        seen,
        "calc\nit's $(a) `b` é\n1.10;b\na;b;d\n/builder/src/main.c\nllvm-ar\nllvm-ranlib\nllvm-ar\nllvm-profdata\n"
    );

    calc.run("check calc.yaml --set build.cmake.defines.CMAKE_AR=ar")
        .fails(2, "the compiler's own");
    calc.run("build calc.yaml --set build.cmake.dir=llvm")
        .fails(2, "the source has no llvm/CMakeLists.txt");
}

#[test]
fn a_stopped_build_goes_on_without_losing_its_evidence() {
    // Fails once, after everything is compiled with the profile.
    let lists = r#"install(TARGETS calc describe)
if(BUILDER_STAGE_CFLAGS MATCHES profile-use)
  add_custom_target(stop ALL sh -c "test -e stopped || ! touch stopped" DEPENDS calc VERBATIM)
endif()
"#;
    let calc = calc(lists, "{}");
    calc.edit("calc.yaml", "[bin/calc]", "[]");
    calc.run("build calc.yaml").fails(1, "`optimize` failed");
    let ran = calc.run("build calc.yaml").ok();
    let mut steps = ran.json["steps"].as_array().unwrap().iter();
    let key = steps.find(|step| step["name"] == "optimize").unwrap()["key"]
        .as_str()
        .unwrap();
    let log = calc.sh(&format!("$BUILDER logs {key}"));
    assert!(
        log.contains("Installing") && !log.contains("Building C") && !log.contains("Configuring"),
        "{log}"
    );
}

#[test]
fn it_cross_compiles_for_every_kind_of_target() {
    let lists = r#"cmake_minimum_required(VERSION 3.16)
project(one C)
add_library(one STATIC describe.c)
install(TARGETS one)
if(NOT APPLE AND NOT MSVC)
  add_executable(calc main.c evaluate.c describe.c)
  install(TARGETS calc)
endif()
"#;
    let calc = calc("", "{}");
    calc.write("src/CMakeLists.txt", lists);
    calc.edit("src/CMakeLists.txt", "STATIC describe.c", "STATIC one.c");
    calc.write("src/one.c", "int one(void) { return 1; }\n");
    calc.edit(
        "calc.yaml",
        "  bolt: [bin/calc]",
        "targets:
  aarch64-unknown-linux-gnu: {image: aarch64, optimize: null}
  x86_64-pc-windows-gnu: {image: windows}
  aarch64-apple-darwin: {optimize: null, test: []}
  x86_64-pc-windows-msvc: {optimize: null, test: [], require: {crt: static}}",
    );
    // CMake's own default is /MD.
    let ran = calc
        .run("build calc.yaml --keep-going")
        .fails(1, "lib/one.lib(");
    assert_eq!(ran.steps("failed"), ["rules"]);
    calc.run("build calc.yaml --target x86_64-pc-windows-msvc --set build.cmake.defines.CMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded").ok();
    assert_eq!(
        calc.run("inspect dist/calc-1.10-aarch64-apple-darwin.tar.xz")
            .ok()
            .json["files"][0]["macos"],
        "11.0"
    );
}
