//! Real servers for the runners' tests. Each has its own folder, its own socket or loopback port,
//! and namespaces that end with it. `ci/packages/runners.sh` unpacks their programs.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustix::process::{Signal, set_parent_process_death_signal};
use tempfile::TempDir;

use crate::project::{Ran, wait_until};

pub const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");

pub struct Server {
    child: Child,
    folder: TempDir,
    /// `unix://PATH` or `127.0.0.1:PORT`.
    pub address: String,
}

impl Server {
    /// `name` is `docker` or `podman`.
    pub fn engine(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = format!("unix://{}/socket", folder.path().display());
        Self::start(name, folder, address, "", |server| {
            server
                .docker_command("version")
                .output()
                .unwrap()
                .status
                .success()
        })
    }

    /// `name` is `sshd` or `registry`.
    pub fn listening(name: &str, more: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        Self::start(
            name,
            tempfile::tempdir().unwrap(),
            address,
            more,
            |server| TcpStream::connect(&server.address).is_ok(),
        )
    }

    fn start(
        name: &str,
        folder: TempDir,
        address: String,
        more: &str,
        is_up: impl Fn(&Self) -> bool,
    ) -> Self {
        assert!(
            fs::exists(format!("{TOOLS}/servers")).unwrap(),
            "run ci/setup.sh first"
        );
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let mut command = Command::new("bash");
        command
            .args([
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers.sh"),
                name,
                &address,
                more,
            ])
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        // SAFETY: only a system call. No server outlives a suite that is killed.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let child = command.spawn().unwrap();
        let mut server = Self {
            child,
            folder,
            address,
        };
        wait_until(&format!("{name} answers"), || {
            let log = fs::read_to_string(server.path("log")).unwrap();
            assert!(server.child.try_wait().unwrap().is_none(), "{log}");
            is_up(&server)
        });
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn docker_command(&self, arguments: &str) -> Command {
        let mut docker = Command::new(format!("{TOOLS}/servers/usr/bin/docker"));
        docker
            .arg("--config")
            .arg(self.path("client"))
            .args(["--host", &self.address]);
        docker.args(arguments.split(' '));
        docker
    }

    /// What Docker's client prints, asked about this engine.
    pub fn docker(&self, arguments: &str) -> String {
        Ran::of(&mut self.docker_command(arguments)).ok().stdout
    }

    /// The keys of a `hosts` entry for this sshd, reached at `address`.
    pub fn as_host(&self, address: &str) -> String {
        let (config, port) = (self.path("ssh_config"), address.rsplit(':').next().unwrap());
        format!("ssh: box, options: [-F, {}, -p, {port}]", config.display())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The first process of its namespace waits for this, and takes all others with it.
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
        if thread::panicking() {
            let log = fs::read_to_string(self.path("log")).unwrap_or_default();
            log.lines()
                .rev()
                .take(15)
                .for_each(|line| eprintln!("server, newest first: {line}"));
        }
    }
}

/// A network between a client and a server, which counts what the client sends and can be cut.
pub struct Relay {
    pub address: String,
    state: Arc<RelayState>,
}

#[derive(Default)]
struct RelayState {
    sent: AtomicU64,
    /// The count at which all connections are cut, once.
    cut_at: AtomicU64,
    open: Mutex<Vec<TcpStream>>,
}

impl Relay {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (state, far) = (Arc::<RelayState>::default(), server.address.clone());
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&far).unwrap();
                let copy = |stream: &TcpStream| stream.try_clone().unwrap();
                shared
                    .open
                    .lock()
                    .unwrap()
                    .extend([copy(&client), copy(&server)]);
                for (from, to, counted) in [
                    (copy(&client), copy(&server), true),
                    (server, client, false),
                ] {
                    let state = shared.clone();
                    thread::spawn(move || state.carry(from, to, counted));
                }
            }
        });
        Self { address, state }
    }

    /// The bytes sent since the last call.
    pub fn sent(&self) -> u64 {
        self.state.sent.swap(0, Ordering::SeqCst)
    }

    pub fn cut(&self) {
        self.state.cut();
    }

    pub fn cut_after(&self, bytes: u64) {
        self.state.cut_at.store(bytes, Ordering::SeqCst);
    }
}

impl RelayState {
    fn carry(&self, mut from: TcpStream, mut to: TcpStream, counted: bool) {
        let mut buffer = [0; 16 << 10];
        to.set_nodelay(true).unwrap();
        while let Ok(size @ 1..) = from.read(&mut buffer) {
            let sent = self
                .sent
                .fetch_add(if counted { size as u64 } else { 0 }, Ordering::SeqCst);
            if (1..sent).contains(&self.cut_at.load(Ordering::SeqCst)) {
                self.cut();
            }
            if to.write_all(&buffer[..size]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }

    fn cut(&self) {
        self.cut_at.store(0, Ordering::SeqCst);
        for stream in self.open.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }
}
