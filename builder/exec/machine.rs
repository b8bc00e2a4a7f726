//! Locks among all `builder` processes of a machine, whoever runs them.
//! They are file locks, so the system frees those of a killed process.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::error::{Context, Result};
use crate::progress;

/// Waits until the machine may be used: beside others, or `alone`.
/// The lock is held until the file is dropped.
pub fn enter(folder: &Path, alone: bool, who: &str) -> Result<File> {
    // Everybody passes one gate, so that a stream of builds cannot keep a measurement out.
    let (gate, machine) = (open(folder, "gate")?, open(folder, "machine")?);
    let take = |file: &File, alone: bool, what: &str| {
        if if alone {
            file.try_lock()
        } else {
            file.try_lock_shared()
        }
        .is_ok()
        {
            return Ok(());
        }
        progress::note(format_args!("   wait {who}, for {what}"));
        if alone {
            file.lock()
        } else {
            file.lock_shared()
        }
        .at(folder)
    };
    take(&gate, alone, "a measurement to end")?;
    take(
        &machine,
        alone,
        if alone {
            "other builds on this machine to end"
        } else {
            "a measurement to end"
        },
    )?;
    Ok(machine)
}

/// Opens a lock file that any user can open too.
pub fn open(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(name);
    let create = || -> io::Result<File> {
        if !folder.is_dir() {
            fs::create_dir_all(folder)?;
            share(folder, 0o1777);
        }
        match File::create_new(&path) {
            Ok(_) => share(&path, 0o644),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        File::open(&path)
    };
    File::open(&path)
        .or_else(|_| create())
        .at(&path)
        .map_err(|error| error.help("the setting `locks` names another folder"))
}

/// Fails only where another user made the file first, and so has shared it already.
fn share(path: &Path, mode: u32) {
    #[cfg(unix)]
    let _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    let _ = (path, mode);
}
