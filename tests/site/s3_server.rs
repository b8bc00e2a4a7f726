//! A real S3 server, SeaweedFS, on loopback ports of its own and with the bucket `shelf`.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::json;

use crate::project::wait_until;

pub const KEY: &str = "tester";
pub const SECRET: &str = "hush-s3-secret";

pub struct S3Server {
    pub endpoint: String,
    child: Child,
    folder: tempfile::TempDir,
}

impl S3Server {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        let identity = json!({"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]});
        std::fs::write(
            path("s3.json"),
            json!({"identities": [identity]}).to_string(),
        )
        .unwrap();

        let program = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/target/tools/seaweedfs/bin/weed"
        );
        let mut weed = Command::new(program);
        weed.args("server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0".split(' '))
            .args("-master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 -master.electionTimeout=100ms".split(' '))
            .args([("dir", ""), ("s3.config", "s3.json"), ("s3.localSocket", "s3.sock"), ("filer.localSocket", "filer.sock")]
                .map(|(flag, name)| format!("-{flag}={}", path(name))));
        let mut ports = Vec::new();
        for part in ["master", "volume", "filer", "s3"] {
            for kind in ["port.grpc", "port"] {
                ports.push(TcpListener::bind("127.0.0.1:0").unwrap());
                let port = ports.last().unwrap().local_addr().unwrap().port();
                weed.arg(format!("-{part}.{kind}={port}"));
            }
        }
        let endpoint = format!("http://{}", ports.last().unwrap().local_addr().unwrap());
        drop(ports);
        let log = File::create(path("log")).unwrap();
        weed.env_clear()
            .env("HOME", folder.path())
            .current_dir(folder.path());
        weed.stdout(log.try_clone().unwrap()).stderr(log);
        // SAFETY: `prctl` is safe to call between fork and exec.
        unsafe {
            weed.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let child = weed.spawn().expect("ci/setup.sh installs SeaweedFS");
        let mut server = Self {
            endpoint,
            child,
            folder,
        };
        wait_until("the S3 server takes a file", || {
            let log = || std::fs::read_to_string(server.folder.path().join("log")).unwrap();
            assert!(server.child.try_wait().unwrap().is_none(), "{}", log());
            server.put(None, "");
            server.put(Some("ready"), "x".repeat(4096).as_str())
        });
        server
    }

    /// Writes a file, or without a key makes the bucket.
    pub fn put(&self, key: Option<&str>, content: &str) -> bool {
        let bucket = Bucket::new(
            self.endpoint.parse().unwrap(),
            UrlStyle::Path,
            "shelf",
            "us-east-1",
        )
        .unwrap();
        let (credentials, valid) = (Credentials::new(KEY, SECRET), Duration::from_secs(60));
        let url = match key {
            Some(key) => bucket.put_object(Some(&credentials), key).sign(valid),
            None => bucket.create_bucket(&credentials).sign(valid),
        };
        static CLIENT: std::sync::LazyLock<reqwest::blocking::Client> =
            std::sync::LazyLock::new(|| {
                reqwest::blocking::Client::builder()
                    .no_proxy()
                    .build()
                    .unwrap()
            });
        let answer = CLIENT.put(url).body(content.to_owned()).send();
        answer.is_ok_and(|answer| answer.status().is_success())
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
