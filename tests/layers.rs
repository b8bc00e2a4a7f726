//! The modules of `builder/` depend on each other only as `docs/architecture.md` says.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use regex::Regex;

#[test]
fn each_module_uses_only_the_rows_below_it() {
    let table = include_str!("../docs/architecture.md").lines();
    let rows = table.filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let row_of: HashMap<&str, usize> = rows
        .enumerate()
        .flat_map(|(row, names)| names.split('`').step_by(2).map(move |name| (name, row)))
        .collect();
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("builder");
    let (used, mut uses) = (Regex::new(r"\bcrate::(?:(\w+)|\{([\w, ]+)\})").unwrap(), 0);
    for file in ignore::Walk::new(&top).map(|file| file.unwrap().into_path()) {
        if file.extension().is_none_or(|ending| ending != "rs") {
            continue;
        }
        let inner = file.strip_prefix(&top).unwrap().to_str().unwrap();
        let module = inner.split(['/', '.']).next().unwrap();
        let text = fs::read_to_string(&file).unwrap();
        let lists = used
            .captures_iter(&text)
            .map(|found| found.extract::<1>().1[0]);
        for other in lists.flat_map(|list| list.split(", ")) {
            let is_below = row_of.get(other) > Some(&row_of[module]);
            assert!(other == module || is_below, "{inner} uses {other}");
            uses += 1;
        }
    }
    assert!(uses > 500);
}
