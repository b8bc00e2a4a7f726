#!/bin/bash
# Runs folders of a project's lit suite on the product: lit.sh TREE PROJECT FOLDER...
# The tools that the tests need beside it, such as FileCheck and llvm-mc, are the image's.
set -euo pipefail
tree=$1 project=$2 here=$PWD
image=$(dirname "$(readlink -f "$(command -v FileCheck)")")

# The image has back ends that the product lacks, so only the machine's own counts as a feature.
back_end=X86
[[ $TARGET != aarch64-* ]] || back_end=AArch64
mkdir tools test
ln -s "$image"/* tools/
ln -sf "$PREFIX"/bin/* tools/
rm tools/llvm-config
cat >tools/llvm-config <<END
#!/bin/sh
for option; do
  if [ "\$option" = --targets-built ]; then echo $back_end; else "$image/llvm-config" "\$option"; fi
done
END
chmod +x tools/llvm-config

# What CMake would make of this file. A switch that is not named here is off.
set_to() { printf 's#@(%s)@#%s#g\n' "$1" "$2"; }
sed -E -f <(
  set_to LIT_SITE_CFG_IN_HEADER 'import os; path = str'
  set_to 'LLVM_TOOLS_DIR|CURRENT_TOOLS_DIR' "$here/tools"
  set_to 'LLVM_LIBS_DIR|CURRENT_LIBS_DIR|SHLIBDIR|CMAKE_LIBRARY_OUTPUT_DIRECTORY' "$PREFIX/lib"
  set_to '(LLVM|LLD|CLANG)_BINARY_DIR' "$here"
  set_to LLVM_SOURCE_DIR "$tree/llvm"
  set_to '(LLD|CLANG)_SOURCE_DIR' "$tree/$project"
  set_to 'LLVM_(HOST|TARGET)_TRIPLE' "$TARGET"
  set_to HOST_ARCH "${TARGET%%-*}"
  set_to LLVM_VERSION_MAJOR "$(llvm-config --version | cut -d . -f 1)"
  set_to Python3_EXECUTABLE "$(command -v python3)"
  set_to CMAKE_SIZEOF_VOID_P 8
  set_to 'LLVM_ENABLE_(ZLIB|ZSTD|THREADS)|CLANG_DEFAULT_PIE_ON_LINUX' 1
  echo 's/"@[A-Za-z0-9_]+@"/""/g; s/@[A-Za-z0-9_]+@/0/g'
) "$tree/$project/test/lit.site.cfg.py.in" >test/lit.site.cfg.py

# These need c-index-test, which is not shipped.
skipped='skip-function-bodies.mm|warn-documentation(-unknown-command)?.cpp'

folders=("${@:3}")
python3 "$tree/llvm/utils/lit/lit.py" --succinct --verbose --workers="$JOBS" --filter-out="$skipped" "${folders[@]/#/test/}"
