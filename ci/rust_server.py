#!/usr/bin/env python3
"""Lays out a rustup server in a directory, from conda-forge's copies of Rust's official binaries.

    ci/rust_server.py DIRECTORY 1.85.1 1.96.0 --target aarch64-unknown-linux-gnu
    RUSTUP_DIST_SERVER=file://DIRECTORY rustup toolchain install 1.85 --profile minimal

A release may also be the directory of a toolchain that rustup installed, such as a nightly.
The tarballs are packed anew, so their hashes are not the official ones: commit no lock that has them.
"""

import argparse
import gzip
import hashlib
import io
import os
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

# rustup swaps this prefix for RUSTUP_DIST_SERVER, so the directory works wherever it is served.
OFFICIAL = "https://static.rust-lang.org"
TOOLS = ["rustc", "cargo", "clippy-preview", "llvm-tools-preview"]


def install(prefix: Path, version: str, targets: list[str]) -> None:
    host = f"{os.uname().machine}-unknown-linux-gnu"
    packages = ["rust"] + [f"rust-std-{target}" for target in [host, *targets]]
    create = ["micromamba", "create", "-qy", "--no-deps", "--override-channels", "-c", "conda-forge", "-p"]
    subprocess.run([*create, prefix, *(f"{name}=={version}" for name in packages)], check=True)


def components(root: Path, host: str) -> Iterator[tuple[str, str, list[Path]]]:
    """Each component of an installed toolchain, with its target and its files."""
    rustlib = root / "lib/rustlib"
    for name in TOOLS:
        for listing in (rustlib / f"manifest-{name}", rustlib / f"manifest-{name}-{host}"):
            lines = listing.read_text().splitlines() if listing.exists() else []
            # conda-forge lists absolute paths, and leaves some of the files out of its package.
            listed = [root / line.removeprefix("file:").split(f"{root}/")[-1] for line in lines]
            if files := [file for file in listed if file.is_file()]:
                yield name, host, files
    for folder in sorted(rustlib.glob("*/lib")):
        files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        yield "rust-std", folder.parent.name, [file for file in files if "libLLVM" not in file.name]


def pack(tarball: Path, component: str, root: Path, files: list[Path]) -> None:
    top = tarball.name.removesuffix(".tar.gz")
    listing = "".join(f"file:{file.relative_to(root)}\n" for file in files)
    notes = {"rust-installer-version": "3\n", "components": f"{component}\n", f"{component}/manifest.in": listing}
    folders: set[Path] = set()
    # rustup refuses links and pax headers.
    with (
        gzip.GzipFile(tarball, "wb", compresslevel=1, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):

        def add(path: str, content: bytes, mode: int) -> None:
            member = tarfile.TarInfo(f"{top}/{path}")
            # On one core, rustup makes no folder that the tarball does not list.
            for folder in reversed(Path(member.name).parents[:-1]):
                if folder not in folders:
                    folders.add(folder)
                    entry = tarfile.TarInfo(str(folder))
                    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                    tar.addfile(entry)
            member.size, member.mode = len(content), mode
            tar.addfile(member, io.BytesIO(content))

        for path, text in notes.items():
            add(path, text.encode(), 0o644)
        for file in files:
            mode = 0o755 if os.access(file, os.X_OK) else 0o644
            add(f"{component}/{file.relative_to(root)}", file.read_bytes(), mode)


def publish(server: Path, root: Path) -> None:
    said = subprocess.run([root / "bin/rustc", "-vV"], check=True, capture_output=True, text=True).stdout
    facts = dict(re.findall(r"^([\w-]+): (.*)$", said, re.MULTILINE))
    host, release, date = facts["host"], facts["release"], facts["commit-date"]
    version = said.splitlines()[0].removeprefix("rustc ")
    name = "nightly" if release.endswith("-nightly") else release
    dated = server / "dist" / date
    dated.mkdir(parents=True, exist_ok=True)

    parts = list(components(root, host))
    lines = ['manifest-version = "2"', f'date = "{date}"']
    lines += ["[profiles]", 'minimal = ["rustc", "cargo", "rust-std"]', 'default = ["rustc", "cargo", "rust-std"]']
    for package in ["rust", *sorted({package for package, _, _ in parts})]:
        lines += [f"[pkg.{package}]", f'version = "{version}"']
        if package.endswith("-preview"):
            lines += [f"[renames.{package.removesuffix('-preview')}]", f'to = "{package}"']
    for package, target, files in parts:
        tarball = dated / f"{package.removesuffix('-preview')}-{name}-{target}.tar.gz"
        pack(tarball, f"rust-std-{target}" if package == "rust-std" else package, root, files)
        lines += [f"[pkg.{package}.target.{target}]", "available = true"]
        lines += [f'url = "{OFFICIAL}/dist/{date}/{tarball.name}"']
        lines += [f'hash = "{hashlib.sha256(tarball.read_bytes()).hexdigest()}"']
    # The package `rust` only lists the others; rustup never downloads it.
    lines += [f"[pkg.rust.target.{host}]", "available = true", f'url = "{OFFICIAL}/none"', f'hash = "{"0" * 64}"']
    for package, target, _ in parts:
        kind = "components" if target == host and not package.endswith("-preview") else "extensions"
        lines += [f"[[pkg.rust.target.{host}.{kind}]]", f'pkg = "{package}"', f'target = "{target}"']

    manifest = "\n".join(lines).encode() + b"\n"
    for channel in [name] if name == "nightly" else [name, name.rsplit(".", 1)[0], "stable"]:
        for folder in (dated, dated.parent):
            file = folder / f"channel-rust-{channel}.toml"
            file.write_bytes(manifest)
            Path(f"{file}.sha256").write_text(f"{hashlib.sha256(manifest).hexdigest()}  {file.name}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("releases", nargs="+", help="full versions, of which the last becomes `stable`")
    parser.add_argument("--target", action="append", default=[], help="a further standard library")
    arguments = parser.parse_args()
    for release in arguments.releases:
        if Path(release).is_dir():
            publish(arguments.directory, Path(release).resolve())
            continue
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch).resolve() / "rust"
            install(prefix, release, arguments.target)
            publish(arguments.directory, prefix)


if __name__ == "__main__":
    main()
