#!/usr/bin/env python3
"""The full run of `builder build rustc`: builds, installs, uses and times the toolchain.

It takes hours on two cores. Run it again with the same folder to go on after an
interruption; a step that was interrupted then reports only its remaining time.
The official release comes from RUSTUP_DIST_SERVER, or else Rust's own server; `ci/rust_server.py` lays one out.
BUILDER names the binary; without it, the release build is made and used.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from binary import ROOT, binary

Json = dict[str, Any]
# A later revision of what the recipe trains on.
WORKSPACE = {"ripgrep": "14.1.1"}
# 201 crates, and never trained on. Its release build takes too long to repeat.
LARGE = {"mdbook": "0.4.52"}
# The first three are the recipe's benchmarks. The others had no part in choosing its training.
UNSEEN = {"itertools": "0.14.0", "nom": "8.0.0", "rayon": "1.11.0", "jiff": "0.2.15", "winnow": "0.7.13"}


def setting(key: str, value: object) -> list[str]:
    return ["--set", f"{key}={json.dumps(value)}"]


UNTIMED = setting("benchmark", [])


def megabytes(folder: Path) -> int:
    said = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False).stdout
    return int(said.split()[0]) if said else 0


@dataclass
class Run:
    work: Path
    budget: str
    modes: list[str]

    def build(self, label: str, *arguments: str) -> Json:
        """Builds once per label, noting each step's time and largest scratch folder."""
        saved, store = self.work / f"{label}.json", self.work / "store"
        if saved.exists():
            earlier: Json = json.loads(saved.read_text())
            return earlier
        words = [str(binary()), "--json", "build", "rustc", "--out", label, *arguments]
        peaks: dict[str, int] = {}
        env = {**os.environ, "BUILDER_HOME": str(store)}
        with subprocess.Popen(words, cwd=self.work, env=env, stdout=subprocess.PIPE) as run:
            while True:
                try:
                    output, _ = run.communicate(timeout=30)
                    break
                except subprocess.TimeoutExpired:
                    for scratch in store.glob("scratch/*"):
                        peaks[scratch.name] = max(peaks.get(scratch.name, 0), megabytes(scratch))
        if run.returncode != 0:
            raise SystemExit(f"{label} failed")
        result = {**json.loads(output), "scratch": peaks, "store": megabytes(store)}
        saved.write_text(json.dumps(result))
        return result

    def first(self) -> Json:
        return self.build("dist")

    def compare(self, crates: dict[str, str], *arguments: str, without: str = "") -> None:
        """Prints a comparison on `crates`, in all modes but `without`."""
        self.first()
        modes = [mode for mode in self.modes if mode != without]
        entries = [{"name": name, "cargo": {"input": f"timed-{name}", "modes": modes}} for name in crates]
        words = [str(binary()), "compare", "rustc", "--budget", self.budget, *arguments]
        words += setting("benchmark", entries) + setting("dist", None) + setting("require.speedup", 0.01)
        for name, version in crates.items():
            words += setting(f"inputs.timed-{name}", {"crate": name, "version": version})
        subprocess.run(words, cwd=self.work, env={**os.environ, "BUILDER_HOME": str(self.work / "store")}, check=True)


def show_steps(title: str, result: Json, statuses: set[str]) -> float:
    print(f"\n{title}")
    # Measuring the gain is no part of making a toolchain.
    steps = [step for step in result["steps"] if step["status"] in statuses and not step["name"].startswith(("compare", "coverage"))]
    for step in steps:
        print(f"  {step['name']:24} {step['seconds'] / 60:6.1f} min {result['scratch'].get(step['key'], 0):6} MB of scratch")
    total: float = sum(step["seconds"] for step in steps)
    print(f"  {'all':24} {total / 60:6.1f} min {result['store']:6} MB of store")
    return total


def build(run: Run) -> float:
    return show_steps("From nothing", run.first(), {"ran", "cached"})


def rustup(run: Run) -> None:
    """Installs the result in a rustup of its own, and works on builder with it."""
    run.first()
    name = "1.96.0-" + max(folder.name for folder in (run.work / "dist/dist").glob("2*"))
    env = {
        **os.environ,
        "RUSTUP_HOME": str(run.work / "rustup"),
        "RUSTUP_DIST_SERVER": (run.work / "dist").as_uri(),
        "RUSTUP_TOOLCHAIN": name,
        "CARGO_TARGET_DIR": str(run.work / "target"),
    }
    for command in [
        f"rustup toolchain install --no-self-update {name}",
        "rustc --version",
        "cargo test --locked --bin builder",
        "cargo clippy --locked",
        "cargo fmt --check",
    ]:
        subprocess.run(command.split(), cwd=ROOT, env=env, check=True)


def unseen(run: Run) -> None:
    run.compare(UNSEEN)


def workspace(run: Run) -> None:
    run.compare(WORKSPACE)


def large(run: Run) -> None:
    run.compare(LARGE, *setting("compare.rounds", 3), *setting("compare.warm-up", False), without="release")


def newer_processors(run: Run) -> None:
    run.compare(WORKSPACE | UNSEEN, *setting("build.rustc.target-cpu", "x86-64-v3"))


def retrain(run: Run) -> None:
    whole = build(run)
    again = run.build("retrained", *UNTIMED, *setting("inputs.workspace.version", "14.0.3"))
    part = show_steps("After a change to the training workspace", again, {"ran"})
    print(f"\nRetraining takes {part / whole:.2f} of a run from nothing.")


def main() -> None:
    all_parts: list[Callable[[Run], object]] = [build, rustup, unseen, workspace, large, retrain, newer_processors]
    parts = {part.__name__.replace("_", "-"): part for part in all_parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the store and the results")
    parser.add_argument("--part", action="append", choices=parts, help="only this part; repeatable")
    parser.add_argument("--budget", default="20m", help="the time for each comparison")
    parser.add_argument("--modes", default="check,clippy,debug,release,incremental,doc,fresh", help="how the crates are compiled")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    run = Run(options.work.resolve(), options.budget, options.modes.split(","))
    for name in options.part or parts:
        parts[name](run)


if __name__ == "__main__":
    main()
