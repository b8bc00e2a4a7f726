//! The table that ends a build of several targets: what became of each.

use serde::Serialize;

use super::Output;
use crate::exec::Status;
use crate::pipeline::{Built, Shipped};
use crate::recipe::Triple;

#[derive(Serialize)]
struct Row {
    target: Triple,
    /// `ok`, `failed`, or `skipped` where another target's failure ended the run.
    status: &'static str,
    /// The tarballs, or the steps that failed.
    detail: String,
}

pub fn show(built: &Built, shipped: &[Shipped], out: &mut Output) {
    let row = |target: Triple| {
        let failed = built
            .steps()
            .filter(|(_, node, result)| node.target == target && result.status == Status::Failed);
        let mut failed: Vec<&str> = failed.map(|(_, node, _)| node.name.as_str()).collect();
        if built
            .planned
            .unfetched
            .iter()
            .any(|(triple, _)| *triple == target)
        {
            failed.push("fetch");
        }
        let files = shipped.iter().filter(|artifact| artifact.target == target);
        let files: Vec<_> = files
            .filter_map(|artifact| Some(artifact.path.file_name()?.to_string_lossy()))
            .collect();
        let (status, detail) = match (&failed[..], &files[..]) {
            ([], []) => (
                "skipped",
                "`--keep-going` would have finished it".to_owned(),
            ),
            ([], _) => ("ok", files.join(", ")),
            _ => ("failed", failed.join(", ")),
        };
        Row {
            target,
            status,
            detail,
        }
    };
    let rows: Vec<Row> = built
        .planned
        .recipe
        .targets
        .iter()
        .map(|target| row(target.triple))
        .collect();
    if rows.len() > 1 {
        out.line("");
        for Row {
            target,
            status,
            detail,
        } in &rows
        {
            out.line(format_args!("{target:25}  {status:7}  {detail}"));
        }
    }
    out.field("targets", rows);
}
