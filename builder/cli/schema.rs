//! `builder schema`.

use super::Output;
use crate::error::Result;
use crate::recipe;

/// Print the JSON Schema of recipes, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder schema > recipe.schema.json")]
pub struct Args {}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let schema = recipe::json_schema();
        out.line(format_args!("{schema:#}"));
        out.field("schema", schema);
        Ok(())
    }
}
