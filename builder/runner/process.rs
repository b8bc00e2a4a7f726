//! What the runners on this machine share: starting a step's process, waiting for it,
//! and collecting its outputs.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;

use super::supervisor::{self, Ending};
use super::{Job, Outcome};
use crate::error::{Context, Error, Result};
use crate::store::{Directory, Entry, Store};

/// For `bash -c`: runs another bash that dies, with all it started, when standard input closes.
pub const TETHER: &str = include_str!("tether.sh");

/// Runs the step through `command`, which ends in `bash`, and stores the outputs that it leaves in `root`.
pub fn run(
    mut command: Command,
    job: &Job,
    log: &File,
    root: &Path,
    store: &Store,
) -> Result<Outcome> {
    command
        .args(supervisor::arguments(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log.try_clone()?);
    // The supervisor kills its process group, which must not be ours.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command
        .spawn()
        .context(|| format!("cannot start {}", command.get_program().display()))?;
    let lost = || Error::failed("lost the step's process");
    let (mut control, messages) = child
        .stdin
        .take()
        .zip(child.stdout.take())
        .ok_or_else(lost)?;
    let (sender, lines) = mpsc::channel();
    let ended = sender.clone();
    std::thread::spawn(move || supervisor::listen(&mut BufReader::new(messages), &sender));
    let ending = std::thread::scope(|scope| {
        scope.spawn(move || {
            let status = child.wait().map_or(1, shell_status);
            ended.send(format!("status {status}")).is_ok()
        });
        let ending = supervisor::attend(job, &lines, &mut control);
        drop(control);
        ending
    });
    match ending? {
        Ending::Status(0) => {}
        Ending::Status(status) => return Ok(Outcome::Exited(status)),
        Ending::TimedOut => return Ok(Outcome::TimedOut),
        Ending::Broken(_) => return Err(lost()),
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
