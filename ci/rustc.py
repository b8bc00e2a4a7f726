#!/usr/bin/env python3
"""The full run of recipes/rustc.yaml: builds, installs, uses and times the toolchain.

It takes four hours on two cores, and 20 GB. Run it again with the same folder to go on after an
interruption; a step that was interrupted then reports only its remaining time.
BUILDER names the binary; without it, the release build is made and used.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from binary import ROOT, binary

Json = dict[str, Any]
# What serves as stage 0 and gives its libLLVM, and is the rival too.
OFFICIAL = ["bin/rustc", "bin/cargo", "lib/libLLVM*", "lib/librustc_driver*", "lib/rustlib/*/bin", "lib/rustlib/*/lib"]


def setting(key: str, value: object) -> list[str]:
    return ["--set", f"{key}={json.dumps(value)}"]


def entry(name: str, source: str, *modes: str) -> Json:
    return {"name": name, "cargo": {"input": source, "modes": modes}}


def unseen(modes: list[str]) -> list[Json]:
    return [entry(f"{name}:{mode}", name, mode) for name in ("itertools", "nom") for mode in modes]


def megabytes(folder: Path) -> int:
    said = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False).stdout
    return int(said.split()[0]) if said else 0


@dataclass
class Run:
    official: Path
    work: Path
    budget: str
    modes: list[str]

    def builder(self, label: str, command: str, *arguments: str) -> Json:
        """Runs builder once per label, noting each step's time and largest scratch folder."""
        saved, store = self.work / f"{label}.json", self.work / "store"
        if saved.exists():
            return json.loads(saved.read_text())
        words = [binary(), "--json", command, "rustc.yaml", *arguments]
        words += setting("inputs.official", {"path": str(self.official), "paths": OFFICIAL})
        words += setting("build.rustc.stage0", "official") + setting("build.rustc.llvm", "official")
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
        return self.builder("first", "build", *setting("benchmark", []))

    def unpacked(self, name: str, *flags: str) -> Path:
        folder, tarball = self.work / name, self.work / self.first()["artifacts"][0]["path"]
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "xf", tarball, "--strip-components=1", *flags, "-C", folder], check=True)
        return folder

    def compare(self, label: str, title: str, benchmarks: list[Json], against: Path | None = None) -> None:
        rival = ["--against", str(against)] if against else []
        result = self.builder(label, "compare", *setting("benchmark", benchmarks), "--budget", self.budget, *rival)
        print(f"\n{title}")
        for each in result["comparisons"][0]["benchmarks"]:
            print(f"  {each['name']:20} {each['speedup']:.2f}x ({each['low']:.2f} to {each['high']:.2f})")


def show_steps(title: str, result: Json, statuses: set[str]) -> float:
    print(f"\n{title}")
    steps = [step for step in result["steps"] if step["status"] in statuses]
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


def plain(run: Run) -> None:
    run.compare("plain", "Against the plain build of the same source and settings", unseen(run.modes))


def official(run: Run) -> None:
    benchmarks = [entry("workspace", "workspace-later", "check", "debug"), *unseen(run.modes)]
    run.compare("official", "Against the official compiler", benchmarks, run.official)


def release(run: Run) -> None:
    benchmarks = [entry("workspace:release", "workspace-later", "release")]
    run.compare("release", "Against the official compiler", benchmarks, run.official)


def image_llvm(run: Run) -> None:
    """A toolchain that has lost its own libLLVM loads the image's."""
    without = run.unpacked("image-llvm", "--exclude=libLLVM*")
    # The official lld runs on the official library only.
    for lld in without.glob("lib/rustlib/*/bin/rust-lld"):
        lld.write_text('#!/bin/sh\nexec lld "$@"\n')
    run.compare("image-llvm", "Against itself with the image's libLLVM", unseen(run.modes), without)


def huge_pages(run: Run) -> None:
    without = run.unpacked("small-pages")
    cargo = without / "bin/cargo"
    cargo.replace(without / "bin/real-cargo")
    cargo.write_text('#!/bin/sh\nMALLOC_CONF=thp:default,metadata_thp:disabled exec "${0%/*}/real-cargo" "$@"\n')
    cargo.chmod(0o755)
    run.compare("huge-pages", "Against itself without huge pages", unseen(run.modes), without)


def retrain(run: Run) -> None:
    whole = build(run)
    edited = setting("inputs.workspace.version", "14.0.3")
    again = run.builder("again", "build", *setting("benchmark", []), *edited, "--out", "retrained")
    part = show_steps("After a change to the training workspace", again, {"ran"})
    print(f"\nRetraining takes {part / whole:.2f} of a run from nothing.")


def main() -> None:
    all_parts: list[Callable[[Run], object]] = [build, rustup, plain, official, release, image_llvm, huge_pages, retrain]
    parts = {part.__name__.replace("_", "-"): part for part in all_parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("official", type=Path, help="the official 1.96.0, as `rustc +1.96.0 --print sysroot` names it")
    parser.add_argument("work", type=Path, help="a folder for the store and the results")
    parser.add_argument("--part", action="append", choices=parts, help="only this part; repeatable")
    parser.add_argument("--budget", default="15m", help="the time for each comparison")
    parser.add_argument("--modes", default="check,debug,release", help="how the unseen crates are compiled")
    options = parser.parse_args()
    run = Run(options.official.resolve(strict=True), options.work.resolve(), options.budget, options.modes.split(","))
    shutil.copytree(ROOT / "recipes/rustc", run.work / "rustc", dirs_exist_ok=True)
    shutil.copy(ROOT / "recipes/rustc.yaml", run.work)
    for name in options.part or parts:
        parts[name](run)


if __name__ == "__main__":
    main()
