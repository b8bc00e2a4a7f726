# shellcheck shell=bash
# Keeps the build tree in $SCRATCH, so that an interrupted build goes on where it stopped.
export BUILD=$SCRATCH/cmake/build

# Ninja sees neither the profile nor these, so it would take older work for fresh.
stamp=$(
  printf '%s\n' "$BUILDER_ROOT" "$BUILDER_DIR" "$BUILDER_DEFINES" "$CC" "$CFLAGS" "$CXXFLAGS" "$LDFLAGS" "$STAGE_CFLAGS" "$STAGE_LDFLAGS"
  cksum "$BUILDER_ROOT"/profile/*.profdata 2>/dev/null || true
)
if [ "$(cat "$SCRATCH/cmake/stamp" 2>/dev/null)" != "$stamp" ]; then
  rm -rf "$SCRATCH/cmake"
  mkdir -p "$BUILD"
  echo "$stamp" >"$SCRATCH/cmake/stamp"
fi
# What clang records of the profile must last as long as the objects do.
mkdir -p "$SCRATCH/cmake/clang-commands"
ln -s "$SCRATCH/cmake/clang-commands" "$SCRATCH/cmake/clang-diagnostics" "$TMPDIR"

exec bash -e -o pipefail "$BUILDER_ROOT/step/script.sh"
