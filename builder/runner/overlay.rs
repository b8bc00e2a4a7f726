//! Mounts a writable view of a shared checkout, so that a large source is not copied.
//! Bubblewrap has its own option for this only from 0.11, so it is done just before bubblewrap starts.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::mount::MountFlags;
use rustix::thread::UnshareFlags;

use crate::error::{Context, Result};
use crate::store::files;

/// Makes `command` start in namespaces of its own, where the returned folder shows `lower`.
/// Changes go to `workspace`. Starting it fails if the kernel or the file system refuses.
pub fn attach(command: &mut Command, lower: &Path, workspace: &Path) -> Result<PathBuf> {
    for folder in ["upper", "inner", "merged"].map(|name| workspace.join(name)) {
        fs::create_dir(&folder)
            .and_then(|()| files::set_mode(&folder, true))
            .at(&folder)?;
    }
    // Relative names, because the options of a mount cannot quote commas and colons.
    std::os::unix::fs::symlink(lower, workspace.join("lower")).at(workspace)?;
    let folder = CString::new(workspace.as_os_str().as_bytes())?;
    let users = format!("{0} {0} 1", rustix::process::geteuid().as_raw());
    let groups = format!("{0} {0} 1", rustix::process::getegid().as_raw());
    let mount = move || -> io::Result<()> {
        // SAFETY: the danger of `unshare` lies in the file table, which stays as it is.
        unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &users)?;
        write(c"/proc/self/gid_map", &groups)?;
        rustix::process::chdir(folder.as_c_str())?;
        let options = c"lowerdir=lower,upperdir=upper,workdir=inner,userxattr";
        Ok(rustix::mount::mount(
            c"overlay",
            c"merged",
            c"overlay",
            MountFlags::empty(),
            options,
        )?)
    };
    // SAFETY: between fork and exec the closure makes system calls only; it neither allocates nor locks.
    unsafe { command.pre_exec(mount) };
    Ok(workspace.join("merged"))
}

fn write(file: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}
