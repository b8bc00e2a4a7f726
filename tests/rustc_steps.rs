//! The scripts of `build.rustc` that need no rustc tree, each run by itself on real programs.

use crate::project::Project;

/// Runs `script` beside copies of these files of `builder/plan`. It is a test entry, because only
/// steps that run the product are told of huge pages.
fn step(files: &[&str], script: &str) {
    let run = serde_json::Value::from(format!("cp \"$PREFIX\"/* .\n{script}"));
    let test = format!("test: [{{name: script, run: {run}}}]");
    let project = Project::script(r#"cp -f ./* "$OUT""#, &test);
    let image = "image: {from: rust, packages: [libjemalloc-dev, python3]}";
    project.edit("tool.yaml", "image: llvm", image);
    for file in files {
        let top = env!("CARGO_MANIFEST_DIR");
        project.sh(&format!("cp '{top}/builder/plan/{file}' src/"));
    }
    let ran = project.run("build tool.yaml").ok();
    assert!(ran.steps("ran").contains(&"test:script"));
}

#[test]
fn a_program_with_a_profile_of_its_own_is_merged_apart() {
    step(
        &["toolchain/llvm/merge.sh", "toolchain/weigh.sh"],
        r#"mkdir -p root/{step,raw/0,raw/1} first second; cp weigh.sh root/step/
        # The second name ends as the first does.
        for name in cargo notcargo rustc; do
          echo 'fn main() { println!("{}", std::env::args().count()) }' >$name.rs
          rustc -O -Cprofile-generate=$PWD/root/raw/0 $name.rs; ./$name
        done
        echo 'programs/cargo 5cargo4main' >root/step/programs
        echo 'programs/clippy 13clippy_driver4main' >>root/step/programs
        merge() { TMPDIR=$(mktemp -d) BUILDER_ROOT=$PWD/root OUT=$PWD/$1 WEIGHTS=$'0 0\n' bash -e -o pipefail merge.sh; }
        mains() { llvm-profdata show --all-functions "$1/merged.profdata" | grep -oE '[0-9][a-z]+4main(17h.*)?:$' | sed 's/4main.*//' | sort | xargs; }
        merge first
        [ "$(mains first)" = '5rustc 8notcargo' ] && [ "$(mains first/programs/cargo)" = 5cargo ] || exit 1
        [ ! -e first/programs/clippy ]
        # Merged profiles are merged again, in a second round or from an input.
        rm root/raw/0/*; cp -R first/. root/raw/0/; merge second; diff -r first second"#,
    );
}

#[test]
fn a_tool_links_against_an_interface_that_no_profile_changes() {
    step(
        &["system/rustc/steps/interface.sh"],
        r#"echo 'pub static NAME: &str = "driver"; #[inline(never)] pub fn work(n: usize) -> usize { if n > 1 { n * n } else { 42 } }' >driver.rs
        echo 'fn main() { println!("{} {}", rustc_driver::NAME, rustc_driver::work(std::env::args().count())) }' >tool.rs
        driver() { mkdir -p $1/deps; rustc -O --crate-type dylib --crate-name rustc_driver -Cextra-filename=-0 -Cprefer-dynamic --out-dir $1/deps "${@:2}" driver.rs; }
        tool() { rustc -O --edition 2021 -Cprefer-dynamic --extern rustc_driver=$1/deps/librustc_driver-0.so "${@:2}" tool.rs; }
        with() { LD_LIBRARY_PATH=$1/deps:$(rustc --print target-libdir) ./tool "${@:2}"; }
        driver counting -Cprofile-generate=$PWD/raw; tool counting
        for side in a b; do
          rm -rf raw; with counting ${side#a}; llvm-profdata merge raw -o profile
          driver $side -Cprofile-use=$PWD/profile; echo 't deps/librustc_driver-0.so' >$side/list
          mkdir $side.out; WHOLE=$PWD/$side OUT=$PWD/$side.out bash interface.sh
        done
        if cmp a/deps/* b/deps/*; then exit 1; fi
        diff -r a.out b.out
        tool a.out; [ "$(with b)" = 'driver 42' ]"#,
    );
}

#[test]
fn jemalloc_on_huge_pages_serves_threads_and_forks() {
    step(
        &[
            "system/rustc/steps/jemalloc.sh",
            "system/rustc/steps/huge_pages.c",
        ],
        r#"mkdir -p root/step made; cp huge_pages.c root/step/; BUILDER_ROOT=$PWD/root OUT=$PWD/made bash jemalloc.sh
        cat >use.py <<'END'
import os, threading
def work(mark):
    blocks = [bytearray([mark]) * (size << 16) for size in range(1, 60)]
    assert all(block.count(mark) == len(block) for block in blocks)
    if not (child := os.fork()):
        os._exit(bytearray(9 << 20).count(1))
    results.append(os.waitpid(child, 0)[1])
results = []
threads = [threading.Thread(target=work, args=[mark]) for mark in range(1, 5)]
[it.start() for it in threads], [it.join() for it in threads]
print(results, " hg" in open("/proc/self/smaps").read())
END
        use() { LD_PRELOAD=$PWD/made/lib/private/libjemalloc-rustc.so python3 use.py 2>&1; }
        [ "$(use)" = '[0, 0, 0, 0] True' ]
        [ "$(MALLOC_CONF=thp:default use)" = '[0, 0, 0, 0] False' ]"#,
    );
}
