//! Tries again what a server or the network may do better in a moment.

use std::time::Duration;

use crate::error::{Error, Result};

/// The waits before each further attempt.
const PAUSES_MS: [u64; 3] = [200, 800, 2400];

pub enum Failure {
    Passing(Error),
    Lasting(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Lasting(error.into())
    }
}

pub fn with_retries<T>(attempt: impl Fn() -> Result<T, Failure>) -> Result<T> {
    let mut pauses = PAUSES_MS.into_iter();
    loop {
        match (attempt(), pauses.next()) {
            (Ok(value), _) => return Ok(value),
            (Err(Failure::Passing(_)), Some(pause)) => {
                std::thread::sleep(Duration::from_millis(pause))
            }
            (Err(Failure::Passing(error)), None) => {
                return Err(error.within(format_args!("{} attempts failed", PAUSES_MS.len() + 1)));
            }
            (Err(Failure::Lasting(error)), _) => return Err(error),
        }
    }
}
