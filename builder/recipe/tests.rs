use super::*;

const BASE: &str = "schema: 1\nname: calc\nversion: 1.10\nsource: {git: ../calc, rev: main}\nimage: llvm\nbuild:\n  script: make\n";
const OPTIONS: &str = "options:
  openmp: {set: {build: {env: {RUNTIMES: openmp}}}}
  offload: {implies: [openmp], set: {build: {env: {RUNTIMES: openmp;offload}}}}
  bare: {set: {build: {env: {RUNTIMES: none}}}}
";

fn read(more: &str, set: &[&str]) -> Result<Vec<Target>> {
    let choices = Choices {
        set: set.iter().map(|text| text.to_string()).collect(),
        ..Choices::default()
    };
    Ok(resolve::resolve(
        yaml::parse("calc.yaml", &format!("{BASE}{more}"))?,
        &choices,
    )?
    .0)
}

#[test]
fn targets_override_the_recipe() {
    let more = "train: [{name: a, run: calc}]\noptimize: {pgo: true, bolt: [bin/calc]}\nrequire: {speedup: 1.05}
benchmark: [{name: b, run: calc unseen}]
targets:
  x86_64-unknown-linux-gnu:
  x86_64-pc-windows-gnu: {source: {path: win}, optimize: {bolt: []}, require: {speedup: null}}";
    let [linux, windows] = &read(more, &[]).unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (
            &*linux.spec.version,
            linux.spec.optimize.bolt.len(),
            linux.spec.require.speedup
        ),
        ("1.10", 1, Some(1.05))
    );
    assert_eq!(
        (
            windows.spec.optimize.pgo,
            windows.spec.optimize.bolt.len(),
            windows.spec.require.speedup
        ),
        (true, 0, None)
    );
    assert_eq!(windows.spec.source.origin, Origin::Path("win".into()));
}

#[test]
fn an_option_wins_over_those_it_implies() {
    let runtimes = |set: &[&str]| {
        read(OPTIONS, set).unwrap()[0]
            .spec
            .build
            .env
            .get("RUNTIMES")
            .cloned()
    };
    assert_eq!(runtimes(&[]), None);
    assert_eq!(runtimes(&["openmp=true"]).unwrap(), "openmp");
    assert_eq!(runtimes(&["offload=true"]).unwrap(), "openmp;offload");
    assert_eq!(
        runtimes(&["offload=true", "build.env.RUNTIMES=mine"]).unwrap(),
        "mine"
    );
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let cases: [(&str, &[&str]); 15] = [
        ("optimise: {pgo: true}", &[]),
        ("target: {}", &[]),
        ("optimize: {pgo: yes}", &[]),
        ("optimize: {pgo: true}", &[]),
        ("test:\n  - name: a\n    rnu: calc", &[]),
        ("test:\n  - name: a", &[]),
        ("inputs: {a: {path: x, git: y}}", &[]),
        ("inputs: {a: {url: x, sha256: abc}}", &[]),
        (
            "targets:\n  x86_64-pc-windows-gnu:\n    optimize: {blot: []}",
            &[],
        ),
        ("options: {a: {implies: [b]}, b: {implies: [a]}}", &[]),
        ("options: {a: {set: {biuld: {}}}}", &[]),
        (OPTIONS, &["offload=true", "openmp=false"]),
        (OPTIONS, &["openmp=true", "bare=true"]),
        (OPTIONS, &["ofload=true"]),
        ("", &["name=../x"]),
    ];
    let messages: Vec<String> = cases
        .iter()
        .map(|(more, set)| read(more, set).unwrap_err().to_string())
        .collect();
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn a_newer_schema_is_named_before_its_keys() {
    let error = resolve::resolve(
        yaml::parse("r.yaml", "novel: 1\nschema: 99").unwrap(),
        &Choices::default(),
    )
    .unwrap_err();
    assert!(
        error.message.contains("r.yaml:2:9: schema 99 is newer"),
        "{error}"
    );
}

#[test]
fn fuzzed() {
    let more = format!(
        "{BASE}{OPTIONS}compare: {{budget: 5m, precision: 0.5%}}\nrequire: {{glibc: 2.28, crt: {{'*.lib': static}}}}\ntest: [{{name: a, run: b, timeout: 10m, retry: {{on: x, times: 2}}}}]\n"
    );
    let recipes = [
        include_str!("../../recipes/lua.yaml"),
        include_str!("../../recipes/llvm.yaml"),
        include_str!("../../recipes/rustc.yaml"),
        &more,
    ];
    crate::fuzz::text(&recipes, |text| {
        let targets = yaml::parse("t.yaml", text)
            .and_then(|root| resolve::resolve(root, &Choices::default()));
        targets
            .inspect_err(|error| assert!(error.message.starts_with("t.yaml:"), "{error}"))
            .is_ok()
    });
}
