//! The one table of what changed in the recipe format. A recipe with an older `schema`
//! is brought up to date as it is read, and its owner is told what is new.

use crate::error::Result;
use crate::progress;
use crate::yaml::Node;

struct Change {
    /// What a user of the schema before needs to know.
    news: &'static str,
    /// Rewrites a recipe of the schema before, or a map of overrides in one, to mean the same.
    upgrade: fn(&mut Node),
}

/// Row N makes schema N. Add one when a key is renamed or changes its meaning; a new key needs none.
const CHANGES: [Change; 1] = [Change {
    news: "the first recipe format",
    upgrade: |_| {},
}];

/// The newest version of the recipe format.
pub const SCHEMA: u32 = CHANGES.len() as u32;

pub(super) fn bring_up_to_date(recipe: &mut Node) -> Result<()> {
    apply(&CHANGES, recipe).map(|news| news.into_iter().for_each(progress::warn))
}

/// Gives what to tell the user, if the recipe is an older one.
fn apply(changes: &[Change], recipe: &mut Node) -> Result<Option<String>> {
    let Some(typed) = recipe.get("schema") else {
        return Ok(None);
    };
    let (schema, newest): (usize, usize) = (typed.decode()?, changes.len());
    if schema == 0 {
        return Err(typed.place.error(format_args!(
            "there is no schema 0; the current one is {newest}"
        )));
    }
    let Some(missed) = changes.get(schema..) else {
        let message =
            format!("schema {schema} is newer than this builder, which knows up to {newest}");
        return Err(typed.place.error(message).help("upgrade builder"));
    };
    let mut news = format!("the recipe has schema {schema}, which still works; new since then:");
    for (change, number) in missed.iter().zip(schema + 1..) {
        news += &format!("\n  schema {number}: {}", change.news);
        (change.upgrade)(recipe);
        for (table, inner) in [("targets", None), ("options", Some("set"))] {
            let entries = recipe.get_mut(table).into_iter().flat_map(Node::values_mut);
            let overrides = entries.filter_map(|entry| match inner {
                Some(key) => entry.get_mut(key),
                None => Some(entry),
            });
            overrides.for_each(change.upgrade);
        }
    }
    Ok((!missed.is_empty()).then_some(news))
}

#[cfg(test)]
#[test]
fn an_older_recipe_is_upgraded_and_told_what_is_new() {
    let rename: fn(&mut Node) = |map| {
        if let Some(tests) = map.take("tests") {
            map.merge(&tests.under("test"));
        }
    };
    let changes = [
        ("first", rename),
        ("`tests` is now `test`", rename),
        ("more", |_| {}),
    ]
    .map(|(news, upgrade)| Change { news, upgrade });
    let parse = |schema: u32, key: &str| {
        let text = format!(
            "{{schema: {schema}, targets: {{host: {{{key}: [b]}}}}, options: {{o: {{set: {{{key}: [c]}}}}}}, {key}: [a]}}"
        );
        crate::yaml::parse("r.yaml", &text).unwrap()
    };
    let mut old = parse(1, "tests");
    let news = apply(&changes, &mut old).unwrap().unwrap();
    assert!(
        news.ends_with("since then:\n  schema 2: `tests` is now `test`\n  schema 3: more"),
        "{news}"
    );
    assert!(old == parse(1, "test"));

    let mut current = parse(3, "tests");
    assert_eq!(apply(&changes, &mut current).unwrap(), None);
    assert!(current == parse(3, "tests"));
    let newer = apply(&changes, &mut parse(4, "test")).unwrap_err();
    assert!(
        newer
            .message
            .contains("schema 4 is newer than this builder, which knows up to 3")
    );
}
