//! The first recipe of a rustc tree: a toolchain for rustup, trained on the team's workspace and
//! measured against the official release.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use super::text::{entries, scalar};
use super::{Draft, Request};
use crate::error::{Context, Error, Result};
use crate::recipe::{System, Triple};

const LLVM: &str = "src/llvm-project";

pub(super) fn draft(folder: &Path, request: &Request) -> Result<Draft> {
    let release = super::read(&folder.join("src/version"))?;
    let version = request.version.as_deref().unwrap_or(&release);
    let is_linux = Triple::HOST.system == System::Linux;
    let mut todo = Vec::new();
    let workspace = workspace(request, &mut todo)?;

    let channel = super::read(&folder.join("src/ci/channel"))?;
    let is_released = !matches!(channel.trim(), "nightly" | "beta");
    let has_llvm = folder.join(LLVM).join("llvm/CMakeLists.txt").is_file();
    let llvm = match has_llvm {
        true if !(is_released && is_linux) || has_changed_llvm(folder, release.trim()) => "tree",
        _ if is_released && is_linux => "official",
        _ => "image",
    };
    let (official, stage0, compare) = match is_released {
        true => (
            format!(
                "  official: {{rust: {}, components: [clippy]}}\n",
                scalar(release.trim())
            ),
            "official",
            "compare: {against: official}\n",
        ),
        false => {
            todo.push(format!(
                "a {} tree has no official release: add the toolchain that you use today to `inputs`, and name it as `compare.against`",
                channel.trim()
            ));
            (String::new(), "pinned", "")
        }
    };
    let bolt = match (is_linux, llvm) {
        (false, _) => "[]",
        (true, "tree") => "[lib/librustc_driver-*.so, lib/private/libLLVM*]",
        (true, _) => "[lib/librustc_driver-*.so]",
    };
    if llvm == "image" {
        todo.push(format!("the image's LLVM is slower than an official release's: run `git submodule update --init {LLVM}`, and set `build.rustc.llvm` to `tree`"));
    }
    for submodule in ["library/backtrace", "src/tools/cargo"] {
        if !folder.join(submodule).join("Cargo.toml").is_file() {
            todo.push(format!("run `git submodule update --init {submodule}`"));
        }
    }

    let text = format!(
        "name: rust\nversion: {version}\nsource: {{path: .}}\nimage: {image}

inputs:
{official}  workspace: {workspace}
  unseen: {{crate: rayon, version: \"1.11.0\"}}
  tested: {{crate: semver, version: \"1.0.27\"}}

build:
  # Your own changes to LLVM need `llvm: tree`.
  rustc: {{stage0: {stage0}, llvm: {llvm}}}

train:
  - {{name: workspace, cargo: {{input: workspace, modes: [check, debug]}}}}
  - {{name: workspace-rest, cargo: {{input: workspace, modes: [release, incremental, fresh, clippy, doc]}}, pgo-only: true}}
{train}
# Training saw this very code. Another revision of the workspace tells the gain more truly.
benchmark:
  - {{name: workspace, cargo: {{input: workspace, modes: [check, clippy, debug, release, incremental, doc, fresh]}}}}
  - {{name: unseen, cargo: {{input: unseen, modes: [check]}}, secondary: true}}
{benchmark}{compare}
test:
  - {{name: crate, cargo: {{input: tested, modes: [debug, release]}}}}

optimize:
  pgo: true
  bolt: {bolt}

dist: {{format: rustup}}
",
        version = scalar(version.trim()),
        image = if is_linux { "rustc" } else { "host" },
        train = entries("train", &request.train),
        benchmark = entries("unseen", &request.benchmark),
    );
    Ok(Draft { text, todo })
}

fn workspace(request: &Request, todo: &mut Vec<String>) -> Result<String> {
    let Some(path) = &request.workspace else {
        todo.push("the workload: point the input `workspace` at your own Cargo workspace, in place of ripgrep".to_owned());
        return Ok("{crate: ripgrep, version: \"14.1.0\"}".to_owned());
    };
    if !path.join("Cargo.lock").is_file() {
        return Err(
            Error::usage(format!("{} has no Cargo.lock", path.display()))
                .help("`--workspace` names the top of a Cargo workspace"),
        );
    }
    let path = fs::canonicalize(path).at(path)?;
    Ok(format!("{{path: {}}}", scalar(&path.to_string_lossy())))
}

/// Whether git finds the checkout's LLVM to differ from that of the release's tag, or else of `HEAD`.
fn has_changed_llvm(folder: &Path, release: &str) -> bool {
    let differs = |base: &str| {
        let mut git = Command::new("git");
        git.args(["diff", "--quiet", "--end-of-options", base, "--", LLVM]);
        let status = git
            .current_dir(folder)
            .stderr(Stdio::null())
            .status()
            .ok()?;
        // Any other status means that there is no such revision.
        status.code().filter(|code| *code <= 1)
    };
    folder.join(".git").exists() && differs(release).or_else(|| differs("HEAD")) == Some(1)
}
