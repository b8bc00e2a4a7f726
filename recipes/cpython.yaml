# CPython 3.13 as one relocatable folder, measured against conda-forge's build of the same version.
schema: 1
name: cpython
version: "3.13.5"
source: {debian: python3.13, release: trixie, patches: [cpython/patches/huge-arenas.patch, cpython/patches/regex-stack.patch]}
image:
  from: llvm
  packages: [libbz2-dev, libffi-dev, liblzma-dev, libncurses-dev, libedit-dev, libsqlite3-dev, libssl-dev, pkgconf, uuid-dev, zlib1g-dev]

x-program: &program {release: trixie, subdir: usr/lib/python3/dist-packages}
inputs:
  today: {conda: "python=3.13.5"}
  build: {path: cpython/build}
  train: {path: cpython/train}
  bench: {path: cpython/bench}
  test: {path: cpython/test}
  suite: {path: cpython/test, paths: [suite.sh]}
  # Trained on.
  asgiref: {<<: *program, deb: python3-asgiref}
  django: {<<: *program, deb: python3-django}
  docutils: {<<: *program, deb: python3-docutils}
  mpmath: {<<: *program, deb: python3-mpmath}
  pyflakes: {<<: *program, deb: python3-pyflakes}
  pygments: {<<: *program, deb: python3-pygments}
  roman: {<<: *program, deb: python3-roman}
  sqlparse: {<<: *program, deb: python3-sqlparse}
  sympy: {<<: *program, deb: python3-sympy}
  # Only measured.
  html5lib: {<<: *program, deb: python3-html5lib}
  webencodings: {<<: *program, deb: python3-webencodings}
  markdown: {<<: *program, deb: python3-markdown}
  networkx: {<<: *program, deb: python3-networkx}
  pycodestyle: {<<: *program, deb: python3-pycodestyle}
  yaml: {<<: *program, deb: python3-yaml}
  # An extension module that was compiled for another build of Python 3.13.
  markupsafe: {<<: *program, deb: python3-markupsafe}

build:
  inputs: [build]
  script: bash "$INPUTS/build/build.sh"

train:
  - {name: django, weight: 2, inputs: [train, django, asgiref, sqlparse], run: 'bash "$INPUTS/train/run.sh" site_django.py'}
  - {name: docutils, weight: 2, inputs: [train, docutils, roman], run: 'bash "$INPUTS/train/run.sh" tools.py docutils "$SRC"/Doc/{tutorial,reference}/*.rst'}
  - {name: pyflakes, weight: 2, inputs: [train, pyflakes], run: 'bash "$INPUTS/train/run.sh" tools.py pyflakes "$SRC"/Lib/{asyncio,email,logging}/*.py'}
  - {name: pygments, weight: 2, inputs: [train, pygments], run: 'bash "$INPUTS/train/run.sh" tools.py pygments "$SRC"/Lib/json/*.py "$SRC"/Lib/http/*.py "$SRC"/Objects/{list,set}object.c'}
  - {name: sympy, weight: 2, inputs: [train, sympy, mpmath], run: 'bash "$INPUTS/train/run.sh" algebra.py'}
  - {name: service, weight: 2, inputs: [train], run: 'bash "$INPUTS/train/run.sh" service.py'}
  # CPython's own choice of tests. It keeps the corners of the language from being built as never run.
  - {name: suite, weight: 1, pgo-only: true, inputs: [suite], run: 'bash "$INPUTS/suite/suite.sh" "$SRC" --pgo'}

benchmark:
  - {name: html5lib, inputs: [bench, html5lib, webencodings], prepare: 'bash "$INPUTS/bench/install.sh" html5lib', run: 'bash "$INPUTS/bench/run.sh" html5lib'}
  - {name: markdown, inputs: [bench, markdown], prepare: 'bash "$INPUTS/bench/install.sh" markdown.extensions.extra,markdown.extensions.toc', run: 'bash "$INPUTS/bench/run.sh" markdown "$SRC"/InternalDocs/*.md "$SRC"/Python/*.md "$SRC"/Tools/cases_generator/*.md'}
  - {name: networkx, inputs: [bench, networkx], prepare: 'bash "$INPUTS/bench/install.sh" networkx', run: 'bash "$INPUTS/bench/run.sh" networkx'}
  - {name: pycodestyle, inputs: [bench, pycodestyle], prepare: 'bash "$INPUTS/bench/install.sh" pycodestyle', run: 'bash "$INPUTS/bench/run.sh" pycodestyle "$SRC"/Lib/{argparse,inspect,tarfile,zipfile/__init__}.py'}
  - {name: yaml, inputs: [bench, yaml], prepare: 'bash "$INPUTS/bench/install.sh" yaml', run: 'bash "$INPUTS/bench/run.sh" yaml'}
  # Programs that it was trained on, with other data, and start-up. They do not count in the overall figure.
  - {name: docutils, secondary: true, inputs: [bench, docutils, roman], prepare: 'bash "$INPUTS/bench/install.sh" docutils.core,docutils.parsers.rst.states', run: 'bash "$INPUTS/bench/run.sh" docutils "$SRC"/Doc/howto/{logging,regex,sorting,unicode}.rst'}
  - {name: pyflakes, secondary: true, inputs: [bench, pyflakes], prepare: 'bash "$INPUTS/bench/install.sh" pyflakes.api', run: 'bash "$INPUTS/bench/run.sh" pyflakes "$SRC"/Lib/{unittest,xml/dom,multiprocessing}/*.py'}
  - {name: pygments, secondary: true, inputs: [bench, pygments], prepare: 'bash "$INPUTS/bench/install.sh" pygments.lexers.python,pygments.lexers.c_cpp,pygments.formatters.html', run: 'bash "$INPUTS/bench/run.sh" pygments "$SRC"/Lib/{typing,pickle}.py "$SRC"/Modules/_csv.c'}
  - {name: start-up, secondary: true, inputs: [], run: 'for _ in {1..20}; do python3 -c "import json, re"; done'}

test:
  - {name: deployed, inputs: [test, markupsafe], run: 'bash "$INPUTS/test/deployed.sh"'}
  - {name: suite, inputs: [test], run: 'bash "$INPUTS/test/suite.sh" "$SRC" --fromfile "$INPUTS/test/suite.txt"'}

compare: {against: today, budget: 5m}
require:
  libraries: [libc.so.6, libm.so.6, ld-linux-x86-64.so.2]

optimize:
  pgo: true
  bolt: [bin/python3.13]
