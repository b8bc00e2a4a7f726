//! `builder check`.

use super::Output;
use super::setup::RecipeArgs;
use crate::error::Result;
use crate::pipeline;

/// Validate a recipe, without downloading anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder check calc.yaml --set offload=true")]
pub struct Args {
    #[command(flatten)]
    recipe: RecipeArgs,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        self.recipe.with(|_, recipe| {
            recipe
                .targets
                .iter()
                .try_for_each(|target| pipeline::check(recipe, target))?;
            let targets: Vec<String> = recipe
                .targets
                .iter()
                .map(|target| target.triple.to_string())
                .collect();
            out.line(format_args!(
                "{} is valid for {}",
                recipe.argument.display(),
                targets.join(", ")
            ));
            out.field("targets", targets);
            out.field("options", &recipe.options);
            Ok(())
        })
    }
}
