//! Probes that start from the last one's scratch folder, and what guards against their mistakes.

use super::{History, TEST};
use crate::project::{Ran, wait_until};

/// `make` copies each file of `parts`, and `made` tells which copies this build had to make.
fn made_by_make(prerequisite: &str) -> History {
    let script = "make -s -j1; cp \"$SCRATCH\"/* \"$OUT\"; [ -s \"$OUT/bug\" ] || rm \"$OUT/bug\"";
    let history = History::with_build(script, TEST);
    let rule = "$(SCRATCH)/%: PREREQUISITE\n\tcp parts/$* $@; echo $* >> $(OUT)/made\n"
        .replace("PREREQUISITE", prerequisite);
    history.write(
        "src/Makefile",
        &format!("all: $(patsubst parts/%,$(SCRATCH)/%,$(wildcard parts/*))\n{rule}"),
    );
    history.commit("Add parts", "mkdir parts; touch parts/{bug,code,still}");
    history.git("tag -f good");
    history
}

#[test]
fn probes_rebuild_what_changed_and_never_count_as_clean() {
    let history = made_by_make("parts/%");
    let early = history.pad("parts/code", 4);
    let culprit = history.commit("Break it", "echo wrong > parts/bug");
    history.pad("parts/code", 3);
    history.write(
        "check.sh",
        "#!/bin/sh\necho $(cat \"$PREFIX/made\") >> seen\n[ ! -e \"$PREFIX/bug\" ]\n",
    );
    let found = history.bisect("--runs 1 -- ./check.sh").blames(&culprit);
    assert_eq!(found.json["warnings"], serde_json::json!([]));
    // Both ends, the commits 4, 6 and 5, and then 5 and 4 once more.
    let all = "bug code still";
    assert_eq!(
        history.read("seen").lines().collect::<Vec<_>>(),
        [all, all, "bug code", "bug code", "code", all, all]
    );

    let build = |rev: &str| {
        history
            .run(&format!("build tool.yaml --set test=[] --rev {rev}"))
            .ok()
    };
    assert!(build(&early[3]).steps("cached").contains(&"plain"));
    assert!(build("main~2").steps("ran").contains(&"plain"));
    assert_eq!(history.bisect("--runs 1").blames(&culprit).builds(), 0);
}

#[test]
fn a_build_that_misses_a_dependency_is_bisected_again_without_scratch() {
    let history = made_by_make("");
    history.pad("parts/code", 2);
    let culprit = history.commit("Break it", "echo wrong > parts/bug");
    history.pad("parts/code", 1);
    let found = history.bisect("").blames(&culprit);
    assert!(
        found.json["warnings"][0]
            .as_str()
            .unwrap()
            .contains("a clean build disagrees")
    );
}

#[test]
fn an_interrupted_search_goes_on_where_it_stopped() {
    let history = History::new("");
    history.pad("code", 4);
    let culprit = history.commit("Break it", "touch bug");
    history.pad("code", 3);
    let stall = "echo >> runs; [ $(wc -l < runs) != 4 ] || { touch stalled; sleep 999; }";
    history.write(
        "check.sh",
        &format!("#!/bin/sh\n{stall}\n[ ! -e \"$PREFIX/bug\" ]\n"),
    );
    let mut command =
        history.command("--json bisect tool.yaml --good good --bad main --runs 1 -- ./check.sh");
    let mut first = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the second probe is checked", || {
        history.path("stalled").exists()
    });
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(Ran::of(&mut command).blames(&culprit).builds(), 1);
}
