//! `builder completions`.

use clap::CommandFactory;

use super::{Cli, Output};
use crate::error::Result;

/// Print the script that completes builder's arguments in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(builder completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "builder", &mut script);
        let script = String::from_utf8(script)?;
        out.line(script.trim_end());
        out.field("script", script);
        Ok(())
    }
}
