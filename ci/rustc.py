#!/usr/bin/env python3
"""The full run of recipes/rustc.yaml: builds, installs, uses and times the toolchain.

It takes five hours or more on two cores, and 60 GB. Run it again with the same folder to go on
after an interruption; a step that was interrupted then reports only its remaining time.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
# Steps that a script such as opt-dist has no counterpart of.
MEASURING = {"compare", "stopwatch", "plain"}
BENCHMARKS = [
    {"name": name, "cargo": {"input": source, "modes": ["check", "debug", "release"]}}
    for name, source in [("workspace", "workspace-later"), ("rayon", "rayon"), ("itertools", "itertools"), ("nom", "nom")]
]


def megabytes(folder: Path) -> int:
    said = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False).stdout
    return int(said.split()[0]) if said else 0


def builder(work: Path, label: str, *arguments: str) -> dict[str, Any]:
    """Runs builder once per label, noting each step's time and largest scratch folder."""
    saved, store = work / f"{label}.json", work / "store"
    if saved.exists():
        return json.loads(saved.read_text())
    command = [os.environ.get("BUILDER", "builder"), "--json", *arguments]
    peaks: dict[str, int] = {}
    with subprocess.Popen(command, cwd=work, env={**os.environ, "BUILDER_HOME": str(store)}, stdout=subprocess.PIPE) as run:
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


def show_speed(title: str, result: dict[str, Any]) -> None:
    print(f"\n{title}")
    for each in result["comparisons"][0]["benchmarks"]:
        print(f"  {each['name']:20} {each['speedup']:.2f}x ({each['low']:.2f} to {each['high']:.2f})")


def show_steps(title: str, result: dict[str, Any], statuses: set[str]) -> float:
    print(f"\n{title}")
    steps = [step for step in result["steps"] if step["status"] in statuses and step["name"] not in MEASURING]
    for step in steps:
        print(f"  {step['name']:24} {step['seconds'] / 60:6.1f} min {result['scratch'].get(step['key'], 0):6} MB of scratch")
    total = sum(step["seconds"] for step in steps)
    print(f"  {'all':24} {total / 60:6.1f} min {result['store']:6} MB of store")
    return total


def use_with_rustup(work: Path) -> None:
    """Installs the result in a rustup of its own, and works on builder with it."""
    name = "1.96.0-" + max(folder.name for folder in (work / "dist/dist").glob("2*"))
    env = {
        **os.environ,
        "RUSTUP_HOME": str(work / "rustup"),
        "RUSTUP_DIST_SERVER": (work / "dist").as_uri(),
        "RUSTUP_TOOLCHAIN": name,
        "CARGO_TARGET_DIR": str(work / "target"),
    }
    for command in [
        f"rustup toolchain install --no-self-update {name}",
        "rustc --version",
        "cargo test --locked --bin builder",
        "cargo clippy --locked",
        "cargo fmt --check",
    ]:
        subprocess.run(command.split(), cwd=REPOSITORY, env=env, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("official", type=Path, help="the official 1.96.0, as `rustc +1.96.0 --print sysroot` names it")
    parser.add_argument("work", type=Path, help="a folder for the store and the results")
    options = parser.parse_args()
    official, work = options.official.resolve(strict=True), options.work.resolve()
    shutil.copytree(REPOSITORY / "recipes/rustc", work / "rustc", dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "recipes/rustc.yaml", work)

    def setting(key: str, value: object) -> list[str]:
        return ["--set", f"{key}={json.dumps(value)}"]

    timed, untimed = ["rustc.yaml", *setting("benchmark", BENCHMARKS)], ["rustc.yaml", *setting("benchmark", [])]
    parts = ["bin/rustc", "bin/cargo", "lib/libLLVM*", "lib/librustc_driver*", "lib/rustlib/*/bin", "lib/rustlib/*/lib"]
    their_llvm = setting("inputs.official", {"path": str(official), "paths": parts})
    their_llvm += setting("build.rustc.stage0", "official")
    their_llvm += setting("build.rustc.llvm", "official")
    against = ["--against", str(official)]

    first = builder(work, "first", "build", *untimed, *their_llvm)
    use_with_rustup(work)
    beside = builder(work, "beside", "compare", *timed, *their_llvm, *against)
    image = builder(work, "image-llvm", "compare", *timed, *against, "--profiles", "dist")
    edited = setting("inputs.workspace.version", "14.0.3")
    again = builder(work, "again", "build", *untimed, *their_llvm, *edited, "--out", "retrained")

    show_speed("Against the plain build of the same source and settings", first)
    show_speed("Against the official compiler, with its libLLVM", beside)
    show_speed("Against the official compiler, with the image's libLLVM", image)
    whole = show_steps("From nothing", first, {"ran", "cached"})
    part = show_steps("After a change to the training workspace", again, {"ran"})
    print(f"\nRetraining takes {part / whole:.2f} of a run from nothing.")


if __name__ == "__main__":
    main()
