//! Standard output: lines for people, or with `--json` one object when the command ends.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::{Kind, Result};
use crate::exec::{Node, NodeResult};
use crate::progress;

pub struct Output {
    pub json: bool,
    fields: Map<String, Value>,
    /// The exit status if the command ends without an error.
    pub status: u8,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            fields: Map::new(),
            status: 0,
        }
    }

    /// A line for people. A reader that has left, as `head` does, is no error.
    pub fn line(&self, line: impl Display) {
        if !self.json {
            let _ = writeln!(std::io::stdout(), "{line}");
        }
    }

    /// A field of the JSON object. It stays there if the command fails afterwards.
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        self.fields.insert(
            name.to_owned(),
            serde_json::to_value(value).unwrap_or_default(),
        );
    }

    pub fn steps<'a>(&mut self, steps: impl Iterator<Item = (&'a Node, &'a NodeResult)>) {
        let describe = |(node, result): (&Node, &NodeResult)| {
            let finished = result.finished.as_ref();
            json!({
                "name": node.name,
                "target": node.target,
                "status": result.status,
                "key": result.key,
                "reason": result.reason,
                "seconds": finished.map(|finished| finished.seconds),
                "retries": finished.map_or(&[][..], |finished| &finished.retries),
            })
        };
        self.field("steps", steps.map(describe).collect::<Vec<Value>>());
    }

    pub fn finish(mut self, result: Result<()>) -> ExitCode {
        let status = match &result {
            Ok(()) if self.status == 0 => "ok",
            Err(error) if error.kind == Kind::Inconclusive => "inconclusive",
            _ => "failed",
        };
        self.field("status", status);
        if let Some(traffic) = crate::remote::traffic() {
            progress::note(format_args!(" remote {traffic}"));
            self.field("remote", traffic);
        }
        self.field("warnings", progress::warnings());
        match &result {
            Err(error) => {
                progress::note(format_args!("error: {error}"));
                self.field("error", json!({"message": error.to_string()}));
            }
            Ok(()) if self.status != 0 => self.field(
                "error",
                json!({"message": format!("exit status {}", self.status)}),
            ),
            Ok(()) => {}
        }
        if self.json {
            let _ = writeln!(std::io::stdout(), "{}", Value::Object(self.fields));
        }
        ExitCode::from(result.map_or_else(|error| error.exit_status(), |()| self.status))
    }
}
