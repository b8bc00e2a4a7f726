//! BOLT's training on a program that, like a compiler, runs many times.

use crate::project::{HOST, Project};

#[test]
fn profiles_are_merged_during_training_and_each_counts_once() {
    let calc = Project::calc();
    calc.write("work/train.txt", "200 +*^//+/\n");
    calc.write(
        "work/train.sh",
        r#"for _ in {1..40}; do calc "$INPUTS/work/train.txt"; done
        until [ "$(ls /builder/counts/bin/calc | wc -l)" -lt 32 ]; do sleep 0.1; done
        calc "$INPUTS/work/train.txt""#,
    );
    calc.edit(
        "calc.yaml",
        r#"'$RUN "$PREFIX/bin/calc$EXE" "$INPUTS/work/train.txt"'"#,
        r#"'bash "$INPUTS/work/train.sh"', timeout: 5m"#,
    );
    calc.run("build calc.yaml --set optimize.pgo=false").ok();
    let profile = calc.sh(&format!(
        "tar xOf dist/calc-1.10-{HOST}.profiles.tar.xz --wildcards '*.fdata'"
    ));
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(
        profile.lines().map(count).filter(|&count| count > 0).min(),
        Some(41)
    );
}
