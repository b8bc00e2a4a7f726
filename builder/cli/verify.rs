//! `builder verify`.

use std::path::PathBuf;

use super::Output;
use crate::dist;
use crate::error::Result;

/// Check the files of an output folder against their checksums
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder verify dist")]
pub struct Args {
    /// An output folder
    dir: PathBuf,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let files = dist::verify(&self.dir)?;
        files
            .iter()
            .for_each(|file| out.line(format_args!("{file}: OK")));
        out.field("files", files);
        Ok(())
    }
}
