//! One recipe for several targets: training under emulation, what `check` refuses, and `--keep-going`.

use serde_json::{Value, json};

use crate::project::{HOST, Project};

const ARM: &str = "aarch64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-gnu";

fn calc(keys: &str) -> Project {
    let calc = Project::calc();
    calc.write("calc.yaml", &format!("{}{keys}\n", calc.read("calc.yaml")));
    calc
}

#[test]
fn each_target_is_trained_and_tested_as_itself() {
    let calc = calc(&format!(
        "benchmark: [{{name: unseen, run: calc --version}}]\ntargets:\n  host: {{benchmark: []}}\n  {ARM}: {{image: aarch64}}\n  {WINDOWS}: {{image: windows, optimize: {{bolt: []}}}}"
    ));
    let ran = calc.run("build calc.yaml").ok();
    for (target, program, format, arch) in [
        (HOST, "calc", "elf", "x86_64"),
        (ARM, "calc", "elf", "aarch64"),
        (WINDOWS, "calc.exe", "pe", "x86_64"),
    ] {
        for name in ["train:mix", "profile-check", "test:smoke"] {
            let mut steps = ran.json["steps"].as_array().unwrap().iter();
            assert!(
                steps.any(|step| step["name"] == name
                    && step["target"] == target
                    && step["status"] == "ran"),
                "{name} {target}"
            );
        }
        let file = &calc
            .run(&format!("inspect dist/calc-1.10-{target}.tar.xz"))
            .ok()
            .json["files"][0];
        assert!(file["path"].as_str().unwrap().ends_with(program));
        assert_eq!(
            (&file["format"], &file["parts"][0]["arch"]),
            (&json!(format), &json!(arch))
        );
    }
    calc.sh(&format!(
        "tar xf dist/*-{ARM}.tar.xz; readelf -S calc-*-{ARM}/bin/calc | grep bolt.org.text"
    ));
    assert_eq!(ran.json["artifacts"].as_array().unwrap().len(), 3);
    assert_eq!(ran.json["comparisons"], json!([]));
    let warnings = ran.json["warnings"].as_array().unwrap();
    assert!(
        warnings.len() == 2
            && warnings
                .iter()
                .all(|warning| warning.as_str().unwrap().contains("not timed")),
        "{warnings:?}"
    );

    // Without the cache, a rebuild from the profiles must give the same bytes, time stamps and all.
    calc.edit("calc.yaml", "    mkdir", "    true\n    mkdir");
    let again = calc
        .run(&format!(
            "build calc.yaml --target {WINDOWS} --profiles dist --out again"
        ))
        .ok();
    assert!(again.steps("ran").contains(&"optimize"));
    calc.sh(&format!("cmp dist/*.zip again/*.zip; cmp {{dist,again}}/*{WINDOWS}.tar.xz; cd dist; grep zip SHA256SUMS | cmp - *.zip.sha256; sha256sum -c SHA256SUMS"));
    calc.run("verify dist").ok();
}

#[test]
fn wine_runs_cxx_side_by_side_and_reports_failures() {
    let tests = r#"test:
  - name: many
    run: |
      for n in 1 2 3 4 5 6; do $RUN say "word $n" >$n.txt & done; wait
      [ "$(cat *.txt | tr -d '\r' | paste -sd,)" = "$(seq -f 'word %g' -s, 6)" ]
  - {name: crash, run: '$RUN "$PREFIX/bin/say.exe"', timeout: 5m}
"#;
    let project = Project::script(
        "mkdir $OUT/bin; $CXX say.cc -o $OUT/bin/say$EXE",
        &format!("{tests}targets: {{{WINDOWS}: {{image: windows}}}}"),
    );
    project.write("src/say.cc", "#include <cstdio>\n#include <new>\nint main(int, char **words) { if (!words[1]) *(volatile int *)0 = 1; delete new int; std::puts(words[1]); }\n");
    let ran = project
        .run("build tool.yaml --keep-going")
        .fails(1, "Unhandled page fault");
    assert_eq!(ran.steps("failed"), ["test:crash"]);
}

#[test]
fn check_refuses_a_stage_that_cannot_work() {
    let pgo = "optimize: {bolt: []}";
    for (target, keys, causes) in [
        (
            WINDOWS,
            "image: windows".to_owned(),
            &["BOLT rewrites ELF files only"][..],
        ),
        (
            "aarch64-apple-darwin",
            String::new(),
            &["BOLT rewrites ELF files only"],
        ),
        (
            "aarch64-apple-darwin",
            pgo.to_owned(),
            &["no way to run programs", "profiler runtime", "`sysroot`"],
        ),
        (
            "x86_64-apple-darwin",
            "optimize: null".to_owned(),
            &["no way to run programs for x86_64-apple-darwin here, and `test` must"],
        ),
        (
            ARM,
            String::new(),
            &[
                "the image has no qemu: set `image: aarch64`",
                "profiler runtime",
            ],
        ),
        (
            WINDOWS,
            pgo.to_owned(),
            &["the image has no wine: set `image: windows`"],
        ),
        (
            "x86_64-pc-windows-msvc",
            format!("image: windows, {pgo}"),
            &["compiling one takes the target's SDK"],
        ),
        (
            WINDOWS,
            format!("image: windows, {pgo}, build: {{cargo: {{}}}}"),
            &["Rust has none"],
        ),
        (
            ARM,
            "image: aarch64, benchmark: [{name: b, run: calc}], require: {speedup: 1.01}"
                .to_owned(),
            &["emulation"],
        ),
    ] {
        let calc = calc(&format!("targets: {{host: {{}}, {target}: {{{keys}}}}}"));
        for cause in causes {
            calc.run("check calc.yaml").fails(2, cause);
        }
        assert_eq!(
            calc.run("build calc.yaml").fails(2, causes[0]).json["steps"],
            json!([])
        );
        calc.run("check calc.yaml --target host").ok();
    }
}

#[test]
fn keep_going_ships_the_other_targets_and_ends_with_a_table() {
    let project = Project::script(
        "",
        "targets:\n  aarch64-apple-darwin: {build: {script: exit 7}}\n  x86_64-apple-darwin: {inputs: {sdk: {url: 'file:///absent/sdk.tar'}}}\n  host: {}",
    );
    let ran = project
        .run("build tool.yaml --keep-going")
        .fails(1, "exit status 7")
        .fails(1, "sdk.tar");
    let statuses: Vec<&Value> = ran.json["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["status"])
        .collect();
    assert_eq!(statuses, ["failed", "failed", "ok"]);
    assert_eq!(project.tarballs(), [format!("tool-1-{HOST}.tar.xz")]);
    assert_eq!(
        project.sh(
            "$BUILDER build tool.yaml --keep-going 2>/dev/null | tail -n 3 | tr -s ' ' || true"
        ),
        format!(
            "aarch64-apple-darwin failed plain\nx86_64-apple-darwin failed fetch\n{HOST} ok tool-1-{HOST}.tar.xz\n"
        )
    );
}

#[test]
fn msvc_finds_its_sdk_and_the_zip_has_no_links() {
    let script = "mkdir $OUT/bin\n$CC $CFLAGS main.c $LDFLAGS -o $OUT/bin/main$EXE\nln -s main.exe $OUT/bin/alias.exe\nln -s bin $OUT/tools";
    for (include, lib) in [
        ("crt/include", "crt/lib/x86_64"),
        (
            "Windows Kits/10/Include/10.0.1/ucrt",
            "VC/Tools/MSVC/14.4/lib/x64",
        ),
    ] {
        let project = Project::script(
            script,
            "inputs: {sdk: {path: sdk}}\nsysroot: sdk\nrequire: {crt: static}\ntargets: {x86_64-pc-windows-msvc: {}}",
        );
        project.write(
            "src/main.c",
            "#include <answer.h>\nint main(void) { return ANSWER; }\n",
        );
        project.write(&format!("sdk/{include}/answer.h"), "#define ANSWER 0\n");
        project.write(
            "start.c",
            "int main(void); int mainCRTStartup(void) { return main(); }\n",
        );
        project.sh(&format!(
            "mkdir -p sdk/{lib}; clang-22 --target=x86_64-pc-windows-msvc -c start.c -o start.obj
             llvm-ar-22 rcs sdk/{lib}/libcmt.lib start.obj; llvm-ar-22 rcs sdk/{lib}/oldnames.lib"
        ));
        project.run("build tool.yaml").ok();
        project.sh("unzip -q dist/*.zip -d zip; tar xf dist/*.tar.xz; diff -r zip/tool-* tool-*; [ -z \"$(find zip -type l)\" ]");
    }
}

#[test]
fn a_program_for_another_machine_is_a_warning() {
    let project = Project::script(
        "mkdir $OUT/bin; cp /usr/bin/true $OUT/bin",
        "targets: {aarch64-apple-darwin: {}}",
    );
    let ran = project.run("build tool.yaml").ok();
    assert!(
        ran.stderr
            .contains("bin/true is a program for x86_64 ELF, not for aarch64-apple-darwin")
    );
}

#[test]
fn the_bundled_recipes_hold_for_their_targets_and_options() {
    let project = Project::empty();
    assert_eq!(
        project.run("check lua").ok().json["targets"],
        json!([HOST, ARM, WINDOWS])
    );
    assert_eq!(
        project.run("check lua --target host").ok().json["targets"],
        json!([HOST])
    );
    assert_eq!(
        project.run("check llvm --set offload=true").ok().json["options"],
        json!(["clang", "openmp", "offload"])
    );
    project
        .run("check llvm --set offload=true --set runtimes=true --set libllvm=true")
        .ok();
    project
        .run("check llvm --set offload=true --set openmp=false")
        .fails(2, "`offload` implies `openmp`");
}
