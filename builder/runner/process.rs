//! What the runners on this machine share: starting a step's process, waiting for it,
//! and collecting its outputs.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Job, Outcome};
use crate::error::{Context, Result};
use crate::store::{Directory, Entry, Store};

/// For `bash -c`: runs another bash that dies, with all it started, when standard input closes.
pub const TETHER: &str = include_str!("tether.sh");

/// The arguments of `bash` that run a step from its root.
pub const RUN: [&str; 4] = ["-c", TETHER, "builder", "step/launch.sh"];

/// The arguments of `bash` that open a shell in a step.
pub const SHELL: [&str; 3] = ["step/launch.sh", "bash", "--norc"];

/// Runs `command`, which ends in `bash` and `RUN`, and stores the outputs that it leaves in `root`.
pub fn run(
    mut command: Command,
    job: &Job,
    log: &File,
    root: &Path,
    store: &Store,
) -> Result<Outcome> {
    command
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    // The tether kills its process group, which must not be ours.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command
        .spawn()
        .context(|| format!("cannot start {}", command.get_program().display()))?;
    let mut tether = child.stdin.take();
    let started = Instant::now();
    let status = std::thread::scope(|scope| {
        let (ended, end) = mpsc::channel();
        scope.spawn(move || ended.send(child.wait()));
        loop {
            match end.recv_timeout(Duration::from_millis(100)) {
                Ok(status) => return status,
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err(std::io::Error::other("lost the step's process"));
                }
                Err(_) if job.timeout.is_some_and(|limit| started.elapsed() > limit) => {
                    tether = None
                }
                Err(_) => (job.tick)(),
            }
        }
    })?;
    if tether.take().is_none() {
        return Ok(Outcome::TimedOut);
    }
    if !status.success() {
        return Ok(Outcome::Exited(shell_status(status)));
    }
    let outputs = job.step.command.outputs.iter().map(|name| {
        let tree = store
            .absorb(&root.join(name))
            .context(|| format!("the output `{name}`"))?;
        Ok((name.clone(), Entry::Dir(tree)))
    });
    store
        .put_directory(&outputs.collect::<Result<Directory>>()?)
        .map(Outcome::Done)
}

pub fn shell_status(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
