#!/usr/bin/env python3
"""The full run of `builder build rustc`: builds, installs, uses and times the toolchain.

It takes hours on two cores. Run it again with the same folder to go on after an
interruption; a build that was interrupted then reports only its remaining time.
The official release comes from RUSTUP_DIST_SERVER, or else Rust's own server; `ci/rust_server.py` lays one out.
BUILDER names the binary; without it, the release build is made and used.
"""

import argparse
import json
import os
import subprocess
import time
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


# Measuring, testing and laying out for rustup are no part of making a toolchain.
BARE = setting("benchmark", []) + setting("test", []) + setting("build.rustc.suites", []) + setting("dist", None)
FEW_ROUNDS = setting("compare.rounds", 3) + setting("compare.warm-up", False)


def megabytes(folder: Path) -> int:
    said = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False).stdout
    return int(said.split()[0]) if said else 0


@dataclass
class Run:
    work: Path
    budget: str
    modes: list[str]
    jobs: str

    def build(self, label: str, *arguments: str) -> Json:
        """Builds once per label, noting its time and each step's largest scratch folder."""
        saved, store = self.work / f"{label}.json", self.work / "store"
        if saved.exists():
            earlier: Json = json.loads(saved.read_text())
            return earlier
        words = [str(binary()), "--json", "build", "rustc", "--jobs", self.jobs, "--out", label, *arguments]
        peaks: dict[str, int] = {}
        env = {**os.environ, "BUILDER_HOME": str(store)}
        start = time.monotonic()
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
        result = {**json.loads(output), "wall": time.monotonic() - start, "scratch": peaks, "store": megabytes(store)}
        saved.write_text(json.dumps(result))
        return result

    def first(self) -> Json:
        """Every part starts with this, so that it finds an empty store."""
        return self.build("bare", *BARE)

    def official(self) -> Path:
        home = self.work / "official"
        command = "rustup toolchain install --no-self-update --profile minimal --component clippy 1.96.0"
        subprocess.run(command.split(), env={**os.environ, "RUSTUP_HOME": str(home)}, check=True)
        return next(home.glob("toolchains/*"))

    def compare(self, crates: dict[str, str], *arguments: str, without: str = "") -> None:
        """Prints a comparison on `crates`, in all modes but `without`."""
        self.first()
        modes = [mode for mode in self.modes if mode != without]
        entries = [{"name": name, "cargo": {"input": f"timed-{name}", "modes": modes}} for name in crates]
        words = [str(binary()), "compare", "rustc", "--against", str(self.official()), "--budget", self.budget]
        words += [*arguments, *BARE, *setting("benchmark", entries)]
        for name, version in crates.items():
            words += setting(f"inputs.timed-{name}", {"crate": name, "version": version})
        subprocess.run(words, cwd=self.work, env={**os.environ, "BUILDER_HOME": str(self.work / "store")}, check=True)


def show_steps(title: str, result: Json, unit: float) -> None:
    print(f"\n{title}: {result['wall'] / 60:.1f} min, or {result['wall'] / unit:.1f} plain compilers; {result['store']} MB of store")
    for step in result["steps"]:
        if step["status"] == "ran":
            print(f"  {step['name']:30} {step['seconds'] / 60:6.1f} min {result['scratch'].get(step['key'], 0):6} MB of scratch")


def cost(run: Run) -> None:
    whole = run.first()
    again = run.build("retrained", *BARE, *setting("inputs.workspace.version", "14.0.3"))
    plain = run.build("plain", *BARE, *setting("optimize", None), *setting("build.rustc.components", []))
    unit = next(step["seconds"] for step in plain["steps"] if step["name"] == "plain-compiler")
    print(f"A plain compiler takes {unit / 60:.1f} min.")
    show_steps("From nothing", whole, unit)
    show_steps("After a change to the training workspace", again, unit)
    print(f"\nRetraining takes {again['wall'] / whole['wall']:.2f} of a run from nothing.")


def rustup(run: Run) -> None:
    """Runs the recipe's gates, installs the result in a rustup of its own, and works on builder with it."""
    run.first()
    run.build("dist")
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
    run.compare(LARGE, *FEW_ROUNDS, without="release")


def newer_processors(run: Run) -> None:
    run.compare(UNSEEN, *setting("build.rustc.target-cpu", "x86-64-v3"))


def main() -> None:
    all_parts: list[Callable[[Run], object]] = [cost, rustup, unseen, workspace, large, newer_processors]
    parts = {part.__name__.replace("_", "-"): part for part in all_parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the store and the results")
    parser.add_argument("--part", action="append", choices=parts, help="only this part; repeatable")
    parser.add_argument("--budget", default="20m", help="the time for each comparison")
    parser.add_argument("--modes", default="check,clippy,debug,release,incremental,doc,fresh", help="how the crates are compiled")
    parser.add_argument("--jobs", default="8", help="more than the cores lets tools that use one core be built side by side")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    run = Run(options.work.resolve(), options.budget, options.modes.split(","), options.jobs)
    for name in options.part or parts:
        parts[name](run)


if __name__ == "__main__":
    main()
