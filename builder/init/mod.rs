//! Writes a first recipe for a project, with one file for each kind of project.

mod cargo;
mod cmake;
mod rustc;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::recipe::{PLACEHOLDER, SCHEMA};

const FILE: &str = "builder.yaml";

/// Gives nothing when the folder holds no project of its kind.
type Drafter = fn(&Path, &Workloads) -> Result<Option<Draft>>;

/// The first that knows a folder wins, so special kinds stand before general ones.
const KINDS: [(&str, Drafter); 3] = [
    ("a rustc tree", rustc::draft),
    ("Cargo.toml", cargo::draft),
    ("CMakeLists.txt", cmake::draft),
];

/// The commands that the user gave to `init`.
pub struct Workloads {
    pub train: Vec<String>,
    pub benchmark: Vec<String>,
    /// For a rustc tree: the Cargo workspace to train on.
    pub workspace: Option<PathBuf>,
}

struct Draft {
    /// The recipe, less its `schema`.
    text: String,
    todo: Vec<String>,
}

pub struct Written {
    pub recipe: PathBuf,
    /// What is left for the user.
    pub todo: Vec<String>,
}

pub fn write(folder: &Path, workloads: &Workloads) -> Result<Written> {
    if !folder.is_dir() {
        return Err(Error::usage(format!(
            "{} is not a folder",
            folder.display()
        )));
    }
    if workloads.workspace.is_some() && !folder.join("src/bootstrap").is_dir() {
        return Err(Error::usage(format!(
            "`--workspace` is for a rustc tree, and {} is none",
            folder.display()
        )));
    }
    let recipe = folder.join(FILE);
    let recipe = recipe.strip_prefix(".").unwrap_or(&recipe).to_owned();
    let draft = KINDS
        .iter()
        .find_map(|(_, draft)| draft(folder, workloads).transpose())
        .ok_or_else(|| {
            let marks = KINDS.map(|(mark, _)| mark).join(", ");
            Error::usage(format!(
                "{} has no project that `init` knows; it looks for {marks}",
                folder.display()
            ))
            .help("any other project builds with a recipe that has `build.script`")
        })??;
    let mut file = File::create_new(&recipe).or_else(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            Err(Error::usage(format!("{} exists already", recipe.display()))
                .help("move it away to start afresh"))
        }
        _ => Err(error).at(&recipe),
    })?;
    write!(file, "schema: {SCHEMA}\n{}", draft.text).at(&recipe)?;
    Ok(Written {
        recipe,
        todo: draft.todo,
    })
}

impl Workloads {
    /// The `train` and `benchmark` keys, and what they still lack. Without a command from the
    /// user, training only starts each of `programs`, which is enough for a build to go through.
    fn keys(&self, programs: &[&str]) -> (String, Vec<String>) {
        let example = programs.first().unwrap_or(&"program");
        let mut todo = Vec::new();
        let mut text = format!(
            "# Files for the entries below, which find them as $INPUTS/work. With `exclude: [workloads]`\n\
             # in `source`, a change to them does not repeat the instrumented build.\n\
             # inputs:\n#   work: {{path: workloads}}\n\n\
             # What users do with the program, such as: {example} \"$INPUTS/work/typical\"\ntrain:\n"
        );
        if self.train.is_empty() {
            text += &format!("  - name: {PLACEHOLDER}\n    timeout: 1m\n    run: |\n");
            for program in programs {
                text += &format!("      $RUN \"$PREFIX/bin/{program}$EXE\" --help || true\n");
            }
            todo.push(format!(
                "the workload: replace the `{PLACEHOLDER}` entry of `train` with commands that run the program as its users do"
            ));
        }
        text += &entries("train", &self.train);
        text += "\n# Work that is not trained on, to measure the gain.\n";
        if self.benchmark.is_empty() {
            text += &format!(
                "# benchmark:\n#   - {{name: unseen, run: '{example} \"$INPUTS/work/other\"'}}\n"
            );
            todo.push("add a `benchmark` on other data, so that each build proves its gain".into());
        } else {
            text += &format!("benchmark:\n{}", entries("unseen", &self.benchmark));
        }
        (text, todo)
    }
}

fn entries(stem: &str, commands: &[String]) -> String {
    let entry = |(run, number): (&String, usize)| {
        format!("  - name: {stem}-{number}\n    run: {}\n", scalar(run))
    };
    commands.iter().zip(1..).map(entry).collect()
}

/// `text` as YAML that reads back as the same text, in a map or in a list.
fn scalar(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
        && !["null", "true", "false"].contains(&&*text.to_lowercase());
    if plain {
        text.to_owned()
    } else if text.contains(char::is_control) {
        serde_json::Value::from(text).to_string()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items
        .into_iter()
        .map(|item| scalar(item.as_ref()))
        .collect();
    format!("[{}]", items.join(", "))
}
