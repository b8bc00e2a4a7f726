//! `builder sign`.

use std::path::PathBuf;

use super::{Output, keys};
use crate::dist;
use crate::error::Result;

/// Sign the files of an output folder; `publish` signs by itself
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder sign dist --sign-key team.key")]
pub struct Args {
    /// An output folder
    dir: PathBuf,
    /// A minisign secret key
    #[arg(long, value_name = "FILE")]
    sign_key: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let files = dist::sign(&self.dir, &keys::secret(&self.sign_key)?)?;
        for file in &files {
            out.line(format_args!("{file}: signed"));
        }
        out.field("files", files);
        Ok(())
    }
}
