# shellcheck shell=bash
# Runs a recipe's build script. With a profile, it also has clang record what it did with it:
# the script's own output proves nothing, because `-w` or a redirection silences it.
step=$BUILDER_ROOT/step
commands=$TMPDIR/clang-commands
diagnostics=$TMPDIR/clang-diagnostics

if [ -z "${EVIDENCE:-}" ]; then
  bash -e -o pipefail "$step/build.sh"
else
  touch "$commands" "$diagnostics"
  CC_PRINT_OPTIONS=1 CC_PRINT_OPTIONS_FILE=$commands CC_LOG_DIAGNOSTICS=1 CC_LOG_DIAGNOSTICS_FILE=$diagnostics \
    bash -e -o pipefail "$step/build.sh"
  sed -nE '/"-cc1".*"-O[123szgf]/{/"-fprofile-instrument-use-path=/s/.*"([^"]*)"$/\1/p;}' "$commands" |
    sort -u >"$EVIDENCE/sources"
  sed -nE 's/.*\(hash mismatch\) (.*) Hash = .*/\1/p' "$diagnostics" | sort -u >"$EVIDENCE/mismatches"
fi

if [ -f "$step/check.sh" ]; then
  bash -e -o pipefail "$step/check.sh"
fi
