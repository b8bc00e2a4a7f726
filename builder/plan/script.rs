//! `build.script`: the recipe's own bash, which is handed the flags and must pass them on.

use super::toolchain::{Flags, Stage};
use super::{BuildSystem, Compiled, Compiler, Planner};
use crate::error::Result;
use crate::recipe::System;

pub struct Script(pub String);

impl BuildSystem for Script {
    fn compiler(&self) -> Compiler {
        Compiler::Clang
    }

    fn build(&self, planner: &mut Planner, stage: &Stage) -> Result<Compiled> {
        let mut flags = Flags::new(planner.target, stage);
        let has_profile = matches!(stage, Stage::Optimize(Some(_)));
        if has_profile && planner.target.triple.system == System::Linux {
            // rustc keeps no record of its commands, so a section of hot code is its evidence.
            flags
                .rust
                .push("-Clink-arg=-Wl,-z,keep-text-section-prefix".to_owned());
        }
        let mut command = planner
            .compile_command(stage, &flags, include_str!("steps/script.sh"))
            .file("build.sh", &self.0);
        if has_profile {
            command = command.output("EVIDENCE", "evidence");
        }
        let node = planner.compile(stage, command);
        let node = planner.add(node);
        Ok(Compiled {
            evidence: has_profile.then(|| node.output("evidence")),
            ..Compiled::from(node)
        })
    }
}
