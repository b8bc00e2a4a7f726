//! `builder slot`.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::Output;
use crate::error::{Context, Error, Result};
use crate::exec::slots::{HELD, Ticket};
use crate::recipe::Name;
use crate::runner::shell_status;
use crate::settings::Settings;

/// Run one command while holding a place in a slot
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  builder slot gpu -- ./run-kernels --all")]
pub struct Args {
    /// The slot; the settings give its size [default size: 1]
    #[arg(value_parser = |name: &str| Name::try_from(name.to_owned()))]
    name: Name,
    /// The command, whose exit status becomes builder's
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, out: &mut Output) -> Result<()> {
        let (program, arguments) =
            (self.command.split_first()).ok_or_else(|| Error::usage("there is no command"))?;
        // A step without isolation finds this program, but has a home of its own, and so no settings.
        let wrapper = std::env::var_os("BUILDER_ROOT")
            .map(|root| Path::new(&root).join("step/queue/slot"))
            .filter(|wrapper| wrapper.is_file());
        let (mut command, ticket) = match wrapper {
            Some(wrapper) => {
                let mut command = Command::new("bash");
                command.arg(wrapper).args([&self.name, "--"]).arg(program);
                (command, None)
            }
            None => {
                let who = format!("`{}`", program.display());
                let ticket = Ticket::new(&Settings::load()?, &self.name, &who).wait()?;
                let mut command = Command::new(program);
                let held = std::env::var(HELD).unwrap_or_default();
                command.env(HELD, format!("{held} {}", self.name));
                (command, Some(ticket))
            }
        };
        command.args(arguments);
        if out.json {
            command.stdout(std::io::stderr());
        }
        let status = supervise(command, ticket.as_ref());
        let status = shell_status(status.context(|| format!("cannot run {}", program.display()))?);
        out.field("exit_status", status);
        out.status = u8::try_from(status).unwrap_or(1);
        Ok(())
    }
}

/// Runs the command so that it does not go on, without its place, after builder is killed.
#[cfg(unix)]
fn supervise(mut command: Command, ticket: Option<&Ticket>) -> Result<ExitStatus> {
    use std::io::IsTerminal;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    use signal_hook::consts::{SIGINT, SIGTERM};

    let Some(place) = ticket.and_then(Ticket::place) else {
        return Ok(command.status()?);
    };
    // Only the terminal's own process group may read from it.
    let own_group = !std::io::stdin().is_terminal();
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    if own_group {
        command.process_group(0);
    }
    let mut child = command.spawn()?;
    let (pid, victim) = (Pid::from_child(&child), if own_group { "-" } else { "" });
    // The guard has a copy of the lock, so the place is free only once the command is killed.
    let mut guard = Command::new("/bin/sh")
        .args(["-c", &format!("read _; kill -KILL {victim}{}", child.id())])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(place.try_clone()?)
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            // The command may have ended. On a terminal it gets Ctrl-C by itself.
            let _ = match (own_group, signal) {
                (true, SIGINT) => kill_process_group(pid, Signal::INT),
                (true, _) => kill_process_group(pid, Signal::TERM),
                (false, SIGINT) => Ok(()),
                (false, _) => kill_process(pid, Signal::TERM),
            };
        }
    });
    let status = child.wait()?;
    guard.kill()?;
    guard.wait()?;
    Ok(status)
}

#[cfg(not(unix))]
fn supervise(mut command: Command, _: Option<&Ticket>) -> Result<ExitStatus> {
    Ok(command.status()?)
}
