//! `builder inspect` on other people's binaries, against `llvm-readobj`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use crate::project::{Project, Ran};

/// What ci/packages/targets.sh fetched.
pub fn foreign(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("target/tools/foreign")
        .join(path);
    assert!(
        path.exists(),
        "{} is missing; run ci/setup.sh",
        path.display()
    );
    path
}

fn readobj(options: &str, file: &Path) -> String {
    Ran::of(
        Command::new("llvm-readobj-22")
            .args(options.split(' '))
            .arg(file),
    )
    .ok()
    .stdout
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let found = Regex::new(pattern).unwrap();
    found
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

fn newest(versions: Vec<String>) -> Value {
    let numbers = |version: &String| {
        version
            .split('.')
            .map(|number| number.parse::<u32>().unwrap())
            .collect::<Vec<_>>()
    };
    versions.into_iter().max_by_key(numbers).into()
}

#[test]
fn it_agrees_with_llvm_readobj() {
    let project = Project::empty();
    let folders = [
        "linux-64/bin",
        "linux-64/lib",
        "linux-64/x86_64-conda-linux-gnu/sysroot/usr/bin",
        "osx-64",
        "osx-arm64",
        "win-64",
    ];
    let ran = Ran::of(project.command("--json inspect").args(folders.map(foreign))).ok();
    let mut kinds = BTreeSet::new();
    // These are all alike, and import nothing.
    let is_stub = |file: &&Value| file["path"].as_str().unwrap().contains("api-ms-");
    for file in ran.json["files"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|file| !is_stub(file))
    {
        let (path, format) = (
            Path::new(file["path"].as_str().unwrap()),
            file["format"].as_str().unwrap(),
        );
        let (theirs, libraries) = match format {
            "elf" => (
                readobj("--dynamic-table --version-info", path),
                r"Shared library: \[(.*)\]",
            ),
            "mach-o" => (
                readobj("--macho-version-min --needed-libs", path),
                r"(?m)^  ([/@].*)$",
            ),
            _ => (
                readobj("--coff-imports --coff-directives", path),
                r"(?m)^  Name: (.*)$",
            ),
        };
        let ours: BTreeSet<String> = serde_json::from_value(file["libraries"].clone()).unwrap();
        let mut needed = BTreeSet::from_iter(captures(libraries, &theirs));
        // llvm-readobj counts a Mach-O library's own name among those that it needs.
        if format == "mach-o" {
            let mut objdump = Command::new("llvm-objdump-22");
            let own = Ran::of(objdump.args(["--macho", "--dylib-id"]).arg(path)).stdout;
            needed.retain(|name| !own.lines().any(|line| line == name));
        }
        assert_eq!(ours, needed, "{path:?}");
        assert_eq!(
            file["glibc"],
            newest(captures(r"(?m)^        Name: GLIBC_([\d.]+)$", &theirs)),
            "{path:?}"
        );
        assert_eq!(
            file["macos"],
            newest(captures(r"(?m)^  Version: ([\d.]+)$", &theirs)),
            "{path:?}"
        );
        if format == "coff" {
            let parts = file["parts"].as_array().unwrap();
            let dynamic = parts
                .iter()
                .filter(|part| part["crt"].to_string().contains("DEFAULTLIB:MSVCRT"));
            assert_eq!(
                dynamic.count(),
                captures(r#"(DEFAULTLIB:"?MSVCRT)"#, &theirs).len(),
                "{path:?}"
            );
            assert_eq!(
                parts.len(),
                captures(r"(?m)^(File): ", &theirs).len(),
                "{path:?}"
            );
        }
        kinds.insert((format, file["archive"] == true, file["crt"] == "dynamic"));
    }
    for kind in [
        ("elf", false, false),
        ("elf", true, false),
        ("mach-o", false, false),
        ("mach-o", true, false),
        ("pe", false, true),
        ("coff", true, true),
        ("coff", true, false),
    ] {
        assert!(kinds.contains(&kind), "no {kind:?} was compared");
    }
}

#[test]
fn every_export_of_microsofts_c_runtime_is_known() {
    let known: BTreeSet<&str> = include_str!("../builder/inspect/crt-names.txt")
        .split_whitespace()
        .collect();
    let exports = ["ucrtbase", "vcruntime140", "vcruntime140_1"]
        .map(|dll| readobj("--coff-exports", &foreign(&format!("win-64/{dll}.dll"))));
    let mut unknown = captures(r"Name: (\S+)", &exports.concat());
    assert!(unknown.len() > 2000);
    unknown.retain(|name| !known.contains(name.as_str()) && !name.starts_with("_o_"));
    // kernel32.dll has these too.
    assert_eq!(
        BTreeSet::from_iter(unknown),
        ["__C_specific_handler", "_local_unwind"]
            .map(String::from)
            .into()
    );
}

/// A file of each format, in the project's folder.
fn samples(project: &Project) -> [&'static str; 8] {
    let top = foreign("");
    project.sh(&format!(
        "top={top:?}; cp $top/linux-64/lib/libz.so.1 $top/osx-arm64/lib/libz.1.dylib $top/win-64/Library/{{bin/zlib.dll,lib/zlibstatic.lib}} $top/linux-64/lib/libz.a .
         llvm-lipo-22 -create $top/osx-{{64,arm64}}/lib/libz.1.dylib -output fat.dylib
         echo 'int f(void) {{ return 1; }}' >f.c
         clang-22 --target=x86_64-pc-windows-msvc -c f.c -o f.obj
         clang-22 --target=x86_64-pc-windows-msvc -c f.c -flto -o f.bc"
    ));
    [
        "libz.so.1",
        "libz.1.dylib",
        "zlib.dll",
        "zlibstatic.lib",
        "libz.a",
        "fat.dylib",
        "f.obj",
        "f.bc",
    ]
}

#[test]
fn every_truncated_file_is_an_error_that_names_it() {
    let project = Project::empty();
    let mut names = Vec::new();
    for sample in samples(&project) {
        let bytes = fs::read(project.path(sample)).unwrap();
        for length in [
            12,
            40,
            100,
            bytes.len() / 3,
            bytes.len() / 2,
            bytes.len() - 9,
        ] {
            names.push(format!("{length}-{sample}"));
            fs::write(project.path(names.last().unwrap()), &bytes[..length]).unwrap();
        }
    }
    project.sh("tar cJf whole.tar.xz zlib.dll; head -c 20000 whole.tar.xz >cut.tar.xz; tar czf inner.tgz 100-zlib.dll zlib.dll");
    let ran = project.run(&format!(
        "inspect {} cut.tar.xz inner.tgz f.c",
        names.join(" ")
    ));
    let ran = names
        .iter()
        .fold(ran, |ran, name| ran.fails(1, &format!("{name}: this ")));
    let ran = ran
        .fails(1, "cut.tar.xz is truncated or damaged")
        .fails(
            1,
            "inner.tgz: 100-zlib.dll: this PE file is truncated or damaged",
        )
        .fails(1, "f.c is not an ELF, COFF, PE or Mach-O file");
    assert_eq!(ran.json["files"][0]["path"], "inner.tgz: zlib.dll");
    project
        .run("inspect absent")
        .fails(2, "absent: No such file");
}

#[test]
fn scrambled_headers_never_crash_it() {
    let project = Project::empty();
    let mut dice = fastrand::Rng::with_seed(1);
    fs::create_dir(project.path("scrambled")).unwrap();
    for sample in samples(&project) {
        for round in 0..60 {
            let mut bytes = fs::read(project.path(sample)).unwrap();
            for _ in 0..12 {
                let at = dice.usize(4..bytes.len().min(1504));
                bytes[at] = [0, 0xff, dice.u8(..)][dice.usize(..3)];
            }
            fs::write(project.path(&format!("scrambled/{round}-{sample}")), bytes).unwrap();
        }
    }
    project
        .run("inspect scrambled")
        .fails(1, "truncated or damaged");
}

#[test]
fn its_flags_apply_rules_and_arm_slices_may_need_macos_11() {
    let project = Project::empty();
    samples(&project);
    project.run("inspect --macos 10.15 fat.dylib").ok();
    project
        .run("inspect --macos 10.15 libz.1.dylib")
        .fails(1, "minos 11.0");
    project
        .run("inspect --macos 10.7 fat.dylib")
        .fails(1, "fat.dylib [x86_64] breaks `macos: 10.7`");
    project
        .run("inspect --crt static zlib.dll")
        .fails(1, "it imports VCRUNTIME140.dll");
    project
        .run("inspect zlib.dll --library kernel32.dll --library vcruntime*.dll --library api-ms-*")
        .ok();
    project
        .run("inspect fat.dylib --library libSystem.B.dylib")
        .ok();
}
