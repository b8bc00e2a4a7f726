//! `builder init`.

use std::path::PathBuf;

use super::Output;
use crate::error::Result;
use crate::init::{self, Workloads};
use crate::step::quote;

/// Write a recipe, builder.yaml, for the project in a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder init --train 'mytool \"$SRC/samples/large.txt\"'")]
pub struct Args {
    /// The folder of the project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// A command that runs the program as its users do; `$SRC` is the project (repeatable)
    #[arg(long, value_name = "COMMAND")]
    train: Vec<String>,
    /// A like command on other data, to measure the gain (repeatable)
    #[arg(long, value_name = "COMMAND")]
    benchmark: Vec<String>,
    /// In a rustc tree: the Cargo workspace to train the compiler on
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let workloads = Workloads {
            train: self.train,
            benchmark: self.benchmark,
            workspace: self.workspace,
        };
        let written = init::write(&self.dir, &workloads)?;
        let recipe = written.recipe.to_string_lossy();
        out.line(format_args!("wrote {recipe}"));
        if !written.todo.is_empty() {
            out.line("left for you:");
        }
        for item in &written.todo {
            out.line(format_args!("  - {item}"));
        }
        out.line(format_args!("then run: builder build {}", quote(&recipe)));
        out.field("recipe", &recipe);
        out.field("todo", &written.todo);
        Ok(())
    }
}
