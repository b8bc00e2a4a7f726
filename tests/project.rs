//! A user's folder, and the real `builder` run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const HOST: &str = if cfg!(target_arch = "aarch64") {
    "aarch64-unknown-linux-gnu"
} else {
    "x86_64-unknown-linux-gnu"
};

pub struct Project {
    folder: TempDir,
    pub store: PathBuf,
    /// Further variables of `builder` and `sh`.
    pub env: Vec<(&'static str, String)>,
}

/// Tests share one store for the sake of its images. A nonce keeps their steps apart.
pub fn shared_store() -> PathBuf {
    std::env::var_os("BUILDER_TEST_STORE").map_or_else(
        || Path::new(env!("CARGO_TARGET_TMPDIR")).join("store"),
        PathBuf::from,
    )
}

impl Project {
    pub fn empty() -> Self {
        let project = Self {
            folder: tempfile::Builder::new()
                .prefix("builder tést ")
                .tempdir()
                .unwrap(),
            store: shared_store(),
            env: Vec::new(),
        };
        project.settings("");
        project
    }

    /// `calc.yaml` with its `src` and `work`: a C program, with PGO, BOLT and a test.
    pub fn calc() -> Self {
        let project = Self::empty();
        project.write("calc.yaml", include_str!("calc/calc.yaml"));
        project.write("src/main.c", include_str!("calc/main.c"));
        project.write("src/evaluate.c", include_str!("calc/evaluate.c"));
        project.write("src/describe.c", include_str!("calc/describe.c"));
        project.write(
            "src/nonce.h",
            &format!("#define NONCE \"{}\"\n", project.nonce()),
        );
        project.write("work/train.txt", "20000 +*^//+/\n");
        project
    }

    /// `tool.yaml`: a plain build by `script`, with `more` keys.
    pub fn script(script: &str, more: &str) -> Self {
        let project = Self::empty();
        project.write("src/nonce", &project.nonce());
        let script = Value::from(format!("cp nonce \"$OUT\"\n{script}"));
        project.write("tool.yaml", &format!("schema: 1\nname: tool\nversion: 1\nsource: {{path: src}}\nimage: llvm\nbuild:\n  script: {script}\n{more}\n"));
        project
    }

    /// Letters and digits that no other project has.
    pub fn nonce(&self) -> String {
        self.folder
            .path()
            .to_str()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    }

    /// Replaces the settings. Each project has locks of its own, so that tests never wait for each other.
    pub fn settings(&self, yaml: &str) {
        let machine =
            std::env::var("BUILDER_TEST_SETTINGS").map(|file| fs::read_to_string(file).unwrap());
        self.write(
            "config.yaml",
            &format!("locks: locks\n{}\n{yaml}", machine.unwrap_or_default()),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        if content.starts_with("#!") {
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
                .unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, &text.replacen(old, new, 1));
    }

    /// `builder` with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_builder"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
            .envs(self.env.iter().cloned())
            .env("BUILDER_HOME", &self.store)
            .env("BUILDER_CONFIG", self.path("config.yaml"));
        command
    }

    /// Runs `builder --json` with `arguments`.
    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(&format!("--json {arguments}")))
    }

    /// Runs bash in the folder, with `$BUILDER` set, and gives what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let builder = self.command("");
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script])
            .current_dir(self.folder.path())
            .env("BUILDER", builder.get_program());
        Ran::of(
            bash.envs(
                builder
                    .get_envs()
                    .map(|(name, value)| (name, value.unwrap())),
            ),
        )
        .ok()
        .stdout
    }

    /// The tarballs in the folder `dist`.
    pub fn tarballs(&self) -> Vec<String> {
        let names = fs::read_dir(self.path("dist"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.ends_with(".tar.xz")).collect()
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Null unless standard output is one JSON value.
    pub json: Value,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            json,
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stderr, self.stdout);
        self
    }

    /// Checks the exit status, and that the JSON's error message holds `cause`.
    #[track_caller]
    pub fn fails(self, code: i32, cause: &str) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert!(
            self.json["error"]["message"]
                .as_str()
                .unwrap()
                .contains(cause),
            "no {cause:?} in:\n{}",
            self.stderr
        );
        self
    }

    /// The names of the steps that have `status`.
    pub fn steps(&self, status: &str) -> Vec<&str> {
        let steps = self.json["steps"].as_array().unwrap().iter();
        steps
            .filter(|step| step["status"] == status)
            .map(|step| step["name"].as_str().unwrap())
            .collect()
    }
}

/// The limit is far above any real wait: it only keeps a fault from hanging the suite.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(300),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether any process on this machine has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    let mut commands = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    commands.any(|command| String::from_utf8_lossy(&command).contains(marker))
}
