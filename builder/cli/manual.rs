//! Holds the commands that the manual and `--help` show to the arguments that `builder` takes.

use std::fs;
use std::path::Path;

use clap::{CommandFactory, Parser};
use regex::Regex;

use super::Cli;

/// Commands on a line of their own, and those in backticks that are whole: with an argument,
/// and with no placeholder.
fn commands(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    let alone = Regex::new(r"(?m)^ *(?:\$ )?(builder .*)").unwrap();
    let quoted = Regex::new(r"`(builder [a-z]+ [^`A-Z\[]+)`").unwrap();
    let code = text.split("```").skip(1).step_by(2);
    code.flat_map(|code| alone.captures_iter(code))
        .chain(quoted.captures_iter(&text))
        .map(|found| found[1].to_owned())
        .collect()
}

fn refused(text: &str) -> Vec<String> {
    let error = |line: String| {
        let words = shlex::split(&line).unwrap().into_iter();
        let words = words.take_while(|word| ![">", "|", "&&"].contains(&word.as_str()));
        Some(format!("{line}\n{}", Cli::try_parse_from(words).err()?))
    };
    commands(text).into_iter().filter_map(error).collect()
}

fn examples(command: &clap::Command) -> String {
    let own = command.get_after_help().map(ToString::to_string);
    let inner: String = command.get_subcommands().map(examples).collect();
    format!("```\n{}\n```\n{inner}", own.unwrap_or_default())
}

#[test]
fn every_command_that_is_shown_is_accepted() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap();
    let mut shown: String = pages
        .map(|page| page.unwrap().path())
        .chain([root.join("README.md")])
        .filter(|page| page.extension().is_some_and(|kind| kind == "md"))
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    shown += &examples(&Cli::command());
    assert!(commands(&shown).len() > 60);
    assert_eq!(refused(&shown), [""; 0]);
}

#[test]
fn a_wrong_flag_and_a_missing_argument_are_noticed() {
    let page =
        "Run `builder build lua --quick`, or:\n```sh\n$ builder mirror \\\n  site # half\n```\n";
    assert_eq!(refused(page).len(), 2);
}
