//! `builder vendor`.

use std::path::PathBuf;

use super::Output;
use super::setup::RecipeArgs;
use crate::error::Result;
use crate::pipeline;

/// Save all that a recipe downloads, so that it builds with no network
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  builder vendor calc.yaml\n  builder vendor lua --out saved && builder build lua --vendor saved"
)]
pub struct Args {
    #[command(flatten)]
    recipe: RecipeArgs,
    /// The vendor folder [default: NAME.vendor beside NAME.yaml, where builds find it by themselves]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let named = self.out.or_else(|| self.recipe.vendor.clone());
        self.recipe.with(|pipeline, recipe| {
            let folder = named.unwrap_or_else(|| recipe.usual_vendor());
            let files = pipeline::repairing(|| pipeline.vendor(recipe, &folder))?;
            let bytes: u64 = files.iter().map(|file| file.size).sum();
            out.line(format_args!(
                "{} has the {} files that the recipe needs ({} MiB)",
                folder.display(),
                files.len(),
                bytes.div_ceil(1 << 20)
            ));
            out.field("vendor", folder.to_string_lossy());
            out.field("files", files.len());
            out.field("bytes", bytes);
            Ok(())
        })
    }
}
