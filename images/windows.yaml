# The `llvm` image, with mingw-w64's headers and libraries, and wine to run what they make.
from: llvm
packages:
  - mingw-w64-x86-64-dev
  # What wine needs for programs without windows or sound.
  - libfreetype6
  - libunwind8
  - libz-mingw-w64
bare-packages:
  # For libgcc and libstdc++; clang does the compiling.
  - g++-mingw-w64-x86-64-win32
  - gcc-mingw-w64-x86-64-win32
  - gcc-mingw-w64-x86-64-win32-runtime
  - libwine
  - wine64
