//! An interactive shell in a container that holds a step.

use std::io::{self, IsTerminal, Read, Write};

use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::container::{Container, PATH};
use super::engine::Engine;
use crate::error::{Error, Result};
use crate::runner::{Job, supervisor};

pub fn open(engine: &Engine, container: &Container, job: &Job) -> Result<i32> {
    let terminal = cfg!(unix) && io::stdin().is_terminal();
    let term = std::env::var("TERM").unwrap_or_else(|_| "dumb".to_owned());
    let (jobs, term) = (format!("JOBS={}", job.cores), format!("TERM={term}"));
    let start = ["env", "-i", PATH, &jobs, &term, "bash"];
    let description = ExecConfig {
        cmd: Some(
            start
                .iter()
                .chain(&supervisor::SHELL)
                .map(ToString::to_string)
                .collect(),
        ),
        working_dir: Some("/builder".to_owned()),
        tty: Some(terminal),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..ExecConfig::default()
    };
    let id = engine
        .call(engine.api.create_exec(&container.id, description))?
        .id;
    let StartExecResults::Attached {
        mut input,
        mut output,
    } = engine.call(engine.api.start_exec(&id, None))?
    else {
        return Err(Error::failed("the Docker engine gave no shell"));
    };
    #[cfg(unix)]
    let _raw = terminal.then(|| Raw::enter(engine, &id)).transpose()?;

    let runtime = engine.runtime.handle().clone();
    std::thread::spawn(move || -> io::Result<()> {
        let mut typed = [0; 4096];
        loop {
            match io::stdin().read(&mut typed)? {
                0 => return runtime.block_on(input.shutdown()),
                size => runtime.block_on(input.write_all(&typed[..size]))?,
            }
        }
    });
    while let Some(Ok(shown)) = engine.runtime.block_on(output.next()) {
        match shown {
            LogOutput::StdErr { message } => io::stderr().write_all(&message)?,
            other => io::stdout().write_all(other.as_ref())?,
        }
        io::stdout().flush()?;
    }
    let status = engine.call(engine.api.inspect_exec(&id))?.exit_code;
    Ok(status
        .and_then(|status| status.try_into().ok())
        .unwrap_or(1))
}

/// While this lives, keys go to the container's terminal as they are typed.
#[cfg(unix)]
struct Raw(rustix::termios::Termios);

#[cfg(unix)]
impl Raw {
    fn enter(engine: &Engine, exec: &str) -> Result<Self> {
        use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};

        let size = tcgetwinsize(io::stdin())?;
        let size = bollard::exec::ResizeExecOptions {
            height: size.ws_row,
            width: size.ws_col,
        };
        // A shell of the wrong size is still a shell.
        let _ = engine.call(engine.api.resize_exec(exec, size));
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

#[cfg(unix)]
impl Drop for Raw {
    fn drop(&mut self) {
        let _ =
            rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &self.0);
    }
}
