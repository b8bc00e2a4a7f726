#!/usr/bin/env python3
"""Makes the history of docs/bisect.md: a library for Windows that moves to the wrong C runtime.

Usage: docs/bisect/history.py DIR
It writes the repository DIR/profile and the recipe DIR/profile.yaml.
"""

import subprocess
import sys
from pathlib import Path

RECIPE = """\
schema: 1
name: profile
version: "1.0"
source: {git: profile, rev: main, exclude: [docs]}
image: llvm
build:
  script: bash -e build.sh
test:
  - {name: licence, run: 'grep "MIT" "$PREFIX/share/LICENSE"'}
require:
  crt: {"lib/*.lib": static}
targets:
  x86_64-pc-windows-msvc: {}
"""

BUILD = """\
runtime=/MT

mkdir -p "$OUT/lib" "$OUT/share"
cp LICENSE "$OUT/share"

revision=0
$CC $runtime /DREVISION=$revision /c ./*.c
$AR rcs "$OUT/lib/profile.lib" ./*.obj
"""

HEADER = """\
int profile_matches(const char *name);

enum { PROFILE_SLOTS = 0 };
"""

WRITER = """\
#include "profile.h"

int profile_matches(const char *name) { return name[0] == 'p'; }

int profile_buffer(void) { return 0; }
"""


class Repository:
    """Writes commits through one `git fast-import`."""

    def __init__(self, folder: Path) -> None:
        subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
        self.folder = folder
        self.files: dict[str, str] = {}
        self.count = 0
        self.git = subprocess.Popen(
            ["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def commit(self, message: str, files: dict[str, str], *parents: int, branch: str = "main") -> str:
        """Gives the hash. `parents` are numbers of commits, from 1; the default is the branch's last."""
        assert self.git.stdin and self.git.stdout
        self.count += 1
        self.files |= files
        lines = [
            f"commit refs/heads/{branch}\nmark :{self.count}",
            f"committer Example <dev@example.org> {1_750_000_000 + self.count * 3600} +0000",
            f"data {len(message)}\n{message}",
            *(f"{'merge' if place else 'from'} :{parent}" for place, parent in enumerate(parents)),
            *(f"M 644 inline {name}\ndata {len(text)}\n{text}" for name, text in files.items()),
            f"\nget-mark :{self.count}",
        ]
        print(*lines, sep="\n", file=self.git.stdin, flush=True)
        return self.git.stdout.readline().strip()

    def edited(self, name: str, old: str, new: str) -> dict[str, str]:
        assert old in self.files[name], (name, old)
        return {name: self.files[name].replace(old, new, 1)}

    def finish(self, tag: str, commit: str) -> None:
        self.git.communicate()
        subprocess.run(["git", "-C", self.folder, "tag", tag, commit], check=True)
        subprocess.run(["git", "-C", self.folder, "reset", "-q", "--hard"], check=True)


def make(folder: Path) -> None:
    repository = Repository(folder / "profile")
    commit, edited = repository.commit, repository.edited
    start = commit(
        "Release 1.0",
        {"build.sh": BUILD, "profile.h": HEADER, "writer.c": WRITER, "LICENSE": "MIT\n", "docs/notes": ""},
    )
    # Unrelated commits count up these numbers, in the very files that the culprit changes.
    counters = [("build.sh", "revision={}\n"), ("profile.h", "SLOTS = {} "), ("writer.c", "return {};")]
    values = [0] * len(counters)
    pool = ""
    for number in range(1, 201):
        request = f"(#{4000 + number})"
        if number == 70:
            files = edited("build.sh", "/MT", "/MD") | edited("profile.h", "int", "#define PROFILE_SHARED 1\nint")
            commit(f"Share the C runtime with the host program {request}", files)
        elif number == 75:
            commit(f"Define PROFILE_DLL {request}", edited("build.sh", "/MD", '"/MD /DPROFILE_DLL"'))
        elif number == 88:
            pool = commit(f"Add a pool of buffers {request}\n\nFollow-up to #4070.", {"pool.c": "int pool[8];\n"})
        elif number == 95:
            commit(f"Add the reader {request}", {"reader.c": "int profile_read(void) { return version; }\n"})
        elif number == 108:
            commit(f"Make the reader compile {request}", edited("reader.c", "version", "1"))
        elif number == 120:
            commit(f"Describe the pool {request}\n\nIt came with {pool[:10]}.", {"docs/pool": "Eight buffers.\n"})
        elif number == 140:
            code = '#include "profile.h"\nint profile_is_shared(void) { return PROFILE_SHARED; }\n'
            commit(f"Tell how the library was linked {request}", {"status.c": code})
        elif number == 190:
            commit(f"Reword the licence {request}", {"LICENSE": "Permissive\n"})
        elif number % 2:
            commit(f"Update the notes {request}", {"docs/notes": f"{number}\n"})
        else:
            which = number % len(counters)
            name, line = counters[which]
            commit(f"Tune {name} {request}", edited(name, line.format(values[which]), line.format(number)))
            values[which] = number
    repository.finish("v1.0", start)
    (folder / "profile.yaml").write_text(RECIPE)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1], "profile").exists():
        sys.exit(f"{__doc__}DIR/profile must not exist yet.")
    make(Path(sys.argv[1]))
