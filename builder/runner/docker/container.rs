//! One container, from its start to its removal. It lives only while builder is attached to it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::{PoisonError, RwLock, mpsc};
use std::time::{Duration, Instant};

use bollard::container::LogOutput;
use bollard::models::{
    ContainerCreateBody, DeviceMapping, HostConfig, HostConfigLogConfig, Mount, MountType,
};
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions};
use futures_util::StreamExt;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::engine::Engine;
use crate::error::Result;
use crate::runner::{Job, supervisor};

/// The user and group of steps, as in the sandbox.
pub const USER: u64 = 1000;
pub const PATH: &str = "PATH=/usr/local/bin:/usr/bin:/bin";

/// Held for reading while a container exists that has not started, and so would not remove itself.
static STARTING: RwLock<()> = RwLock::new(());

pub struct Container<'e> {
    pub id: String,
    engine: &'e Engine,
    input: Option<Pin<Box<dyn AsyncWrite + Send>>>,
    copier: Option<tokio::task::JoinHandle<()>>,
}

pub struct Blueprint {
    pub image: String,
    pub labels: HashMap<String, String>,
    /// The volume that is `$SCRATCH`.
    pub scratch: Option<String>,
}

impl<'e> Container<'e> {
    /// Starts `init.sh`. Its standard error goes to `log`, and its messages come back.
    pub fn start(
        engine: &'e Engine,
        job: &Job,
        blueprint: Blueprint,
        mut log: File,
    ) -> Result<(Self, mpsc::Receiver<String>)> {
        #[cfg(unix)]
        delay_interruptions();
        let _starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
        let mut container = Self {
            id: engine
                .call(engine.api.create_container(None, describe(job, blueprint)))?
                .id,
            engine,
            input: None,
            copier: None,
        };
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..AttachContainerOptions::default()
        };
        let mut attached =
            engine.call(engine.api.attach_container(&container.id, Some(streams)))?;
        engine.call(engine.api.start_container(&container.id, None))?;

        let (sender, lines) = mpsc::channel();
        container.input = Some(attached.input);
        container.copier = Some(engine.runtime.spawn(async move {
            let mut messages = String::new();
            while let Some(Ok(output)) = attached.output.next().await {
                match output {
                    LogOutput::StdOut { message } => messages += &String::from_utf8_lossy(&message),
                    // A log that cannot be written is no reason to stop a step.
                    other => drop(log.write_all(other.as_ref())),
                }
                while let Some((line, rest)) = messages.split_once('\n') {
                    let _ = sender.send(line.to_owned());
                    messages = rest.to_owned();
                }
            }
        }));
        Ok((container, lines))
    }
}

/// To the container's standard input.
impl Write for Container<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        self.engine.runtime.block_on(async {
            input.write_all(bytes).await?;
            input.flush().await.map(|()| bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Errors are left alone here: the engine removes the container by itself, and so does the next sweep.
impl Drop for Container<'_> {
    fn drop(&mut self) {
        let (api, id) = (&self.engine.api, &self.id);
        self.engine.runtime.block_on(async {
            if let Some((mut input, copier)) = self.input.take().zip(self.copier.take()) {
                let _ = input.shutdown().await;
                // The end of the log may still be on its way.
                let _ = tokio::time::timeout(Duration::from_secs(10), copier).await;
            }
            remove(api, id).await;
            let started = Instant::now();
            while api.inspect_container(id, None).await.is_ok() && started.elapsed().as_secs() < 30
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
    }
}

pub async fn remove(api: &bollard::Docker, id: &str) {
    let forcibly = RemoveContainerOptions {
        force: true,
        ..RemoveContainerOptions::default()
    };
    let _ = api.remove_container(id, Some(forcibly)).await;
}

fn describe(job: &Job, blueprint: Blueprint) -> ContainerCreateBody {
    let list = |words: &[&str]| Some(words.iter().map(ToString::to_string).collect::<Vec<_>>());
    let scratch = blueprint.scratch.map(|volume| Mount {
        typ: Some(MountType::VOLUME),
        source: Some(volume),
        target: Some("/builder/scratch".to_owned()),
        ..Mount::default()
    });
    let devices = job.devices.iter().map(|path| DeviceMapping {
        path_on_host: Some(path.to_string_lossy().into_owned()),
        path_in_container: Some(path.to_string_lossy().into_owned()),
        cgroup_permissions: Some("rw".to_owned()),
    });
    let init = ["bash", "-c", include_str!("init.sh"), "builder"];
    ContainerCreateBody {
        image: Some(blueprint.image),
        labels: Some(blueprint.labels),
        cmd: list(&[&init[..], &supervisor::arguments("")].concat()),
        env: list(&[PATH]),
        user: Some(format!("{USER}:{USER}")),
        hostname: Some("builder".to_owned()),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".to_owned()),
            extra_hosts: list(&["builder:127.0.0.1"]),
            cap_drop: list(&["ALL"]),
            security_opt: list(&["no-new-privileges"]),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".to_owned()),
                config: None,
            }),
            mounts: Some(scratch.into_iter().collect()),
            devices: Some(devices.collect()),
            group_add: Some(device_groups(job)),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}

/// Devices such as those in `/dev/dri` are open to their group only.
fn device_groups(job: &Job) -> Vec<String> {
    let inside = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let nodes = job
        .devices
        .iter()
        .flat_map(|path| inside(path).map(|entry| entry.path()).chain([path.clone()]));
    #[cfg(unix)]
    let group = |node| {
        Some(std::os::unix::fs::MetadataExt::gid(
            &std::fs::metadata(node).ok()?,
        ))
    };
    #[cfg(not(unix))]
    let group = |_| None::<u32>;
    let groups: std::collections::BTreeSet<u32> = nodes.filter_map(group).collect();
    let groups = groups.into_iter().filter(|&group| group != 0);
    groups.map(|group| group.to_string()).collect()
}

/// Makes Ctrl-C and `kill` wait for containers that are about to start. A second signal does not wait.
#[cfg(unix)]
fn delay_interruptions() {
    use signal_hook::consts::{SIGINT, SIGTERM};

    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else {
            return;
        };
        std::thread::spawn(move || {
            for (earlier, signal) in signals.forever().enumerate() {
                std::thread::spawn(move || {
                    let _none_starting = (earlier == 0).then(|| STARTING.write());
                    signal_hook::low_level::emulate_default_handler(signal)
                });
            }
        });
    });
}
