//! Runners execute one step somewhere. This file has their interface, and picks one for a step.

mod host;
#[cfg(target_os = "linux")]
mod overlay;
mod process;
#[cfg(target_os = "linux")]
mod sandbox;

use std::fs::File;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

pub use process::{TETHER, shell_status};

use crate::error::{Error, Result, suggest};
use crate::step::{Command, Platform, Step};
use crate::store::{Store, TreeId};

pub trait Runner: Sync {
    fn platform(&self) -> Result<Platform>;

    /// Runs the step with its output going to `log`. An error means that the runner itself failed.
    fn run(&self, job: &Job, log: &File) -> Result<Outcome>;

    /// Opens a shell on this terminal where the step would start, and gives its exit status.
    fn shell(&self, job: &Job) -> Result<i32>;
}

/// A step, and what may vary between its runs without changing its result.
pub struct Job<'a> {
    pub step: &'a Step,
    pub cores: usize,
    pub timeout: Option<Duration>,
    /// A folder on this machine that outlives the run. The step sees it as `$SCRATCH`.
    pub scratch: Option<&'a Path>,
    /// Steps of one lane see the same root path, even where paths are not fixed. A file name.
    pub lane: &'a str,
    /// Called a few times a second while the step runs.
    pub tick: &'a (dyn Fn() + Sync),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// A tree with one folder per declared output.
    Done(TreeId),
    /// The exit status as a shell gives it: 128 and its number for a signal.
    Exited(i32),
    TimedOut,
}

/// The value of `--runner`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    Sandbox,
    Host,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "sandbox" => Ok(Self::Sandbox),
            "host" => Ok(Self::Host),
            _ => Err(format!(
                "unknown runner `{text}`; {}",
                suggest(text, ["sandbox", "host"])
            )),
        }
    }
}

pub struct Runners<'a> {
    choice: Choice,
    host: host::Host<'a>,
    #[cfg(target_os = "linux")]
    sandbox: sandbox::Sandbox<'a>,
}

impl<'a> Runners<'a> {
    pub fn new(store: &'a Store, choice: Option<Choice>) -> Self {
        Self {
            choice: choice.unwrap_or(Choice::Sandbox),
            host: host::Host::new(store),
            #[cfg(target_os = "linux")]
            sandbox: sandbox::Sandbox::new(store),
        }
    }

    /// Whether the recipe's image is used at all.
    pub fn use_images(&self) -> bool {
        self.choice != Choice::Host
    }

    pub fn place(&self, command: &Command) -> Result<&dyn Runner> {
        match (&self.choice, command.image) {
            (Choice::Host, _) | (_, None) => Ok(&self.host),
            #[cfg(target_os = "linux")]
            (Choice::Sandbox, Some(_)) => Ok(&self.sandbox),
            #[cfg(not(target_os = "linux"))]
            (Choice::Sandbox, Some(_)) => Err(no_sandbox("it needs Linux")),
        }
    }
}

/// Whether this machine can isolate steps, as far as that shows without an image.
pub fn check_sandbox() -> Result<String> {
    #[cfg(target_os = "linux")]
    return sandbox::check();
    #[cfg(not(target_os = "linux"))]
    return Err(no_sandbox("it needs Linux"));
}

fn no_sandbox(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the sandbox cannot start: {cause}")).help(
        "`--runner host` builds with this machine's own tools, and is recorded as not hermetic",
    )
}
