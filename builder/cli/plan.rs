//! `builder plan`.

use serde_json::json;

use super::Output;
use super::build::RequestArgs;
use super::setup::RecipeArgs;
use crate::error::Result;
use crate::exec::Status;
use crate::pipeline::{Built, Forecast};

/// Show each step as cached, to run (and why), or pending
#[derive(clap::Args)]
#[command(after_help = "Example:\n  builder plan lua")]
pub struct Args {
    #[command(flatten)]
    recipe: RecipeArgs,
    #[command(flatten)]
    request: RequestArgs,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        self.recipe.with(|pipeline, recipe| {
            match pipeline.forecast(recipe, &self.request.into())? {
                Forecast::Known(built) => show(&built, out),
                Forecast::Waiting(other) => {
                    let name = format!("recipe:{}", other.display());
                    let reason = "its product is needed to plan the other steps";
                    out.line(format_args!("  to run  {name}: {reason}"));
                    let steps = recipe.targets.iter().map(|target| json!({"name": name, "target": target.triple, "status": Status::ToRun, "reason": reason}));
                    out.field("steps", steps.collect::<Vec<_>>());
                }
            }
            Ok(())
        })
    }
}

fn show(built: &Built, out: &mut Output) {
    out.steps(built.steps().map(|(_, node, result)| (node, result)));
    for target in &built.planned.targets {
        out.line(&target.layout.stem);
        for (_, node, result) in built.steps_of(target) {
            let status = match result.status {
                Status::Cached => "cached",
                Status::ToRun => "to run",
                _ => "pending",
            };
            let key = result.key.map(|key| key.0.short()).unwrap_or_default();
            let reason = result
                .reason
                .as_ref()
                .map(|reason| format!(" ({reason})"))
                .unwrap_or_default();
            out.line(format_args!(
                "  {status:7}  {key:12}  {}{reason}",
                node.name
            ));
        }
    }
}
