//! `builder lock`.

use super::Output;
use super::setup::RecipeArgs;
use crate::error::{Error, Result, suggest};
use crate::fetch::LockMode;
use crate::pipeline::Request;

/// Download what a recipe names, and pin it in the lock
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  builder lock calc.yaml\n  builder lock calc.yaml --update image"
)]
pub struct Args {
    #[command(flatten)]
    recipe: RecipeArgs,
    /// Move pins on: all, or those of `image`, `source` or one input
    #[arg(long, value_name = "NAME", num_args = 0..=1, conflicts_with = "locked")]
    update: Option<Option<String>>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        self.recipe.with(|mut pipeline, recipe| {
            if let Some(name) = self.update {
                let inputs = recipe
                    .targets
                    .iter()
                    .flat_map(|target| target.spec.inputs.keys())
                    .map(|name| &**name);
                let known: Vec<&str> = inputs.chain(["image", "source"]).collect();
                if let Some(name) = name.as_deref().filter(|name| !known.contains(name)) {
                    return Err(Error::usage(format!(
                        "--update {name}: the recipe has no such input"
                    ))
                    .help(suggest(name, known)));
                }
                pipeline.lock_mode = LockMode::Update(name);
            }
            pipeline.forecast(recipe, &Request::default())?;
            out.line(format_args!("{} is up to date", recipe.lock_file.display()));
            out.field("lock", recipe.lock_file.to_string_lossy());
            Ok(())
        })
    }
}
