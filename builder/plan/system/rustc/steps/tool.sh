#!/usr/bin/env bash
# Builds the tool in $TOOL with LTO and this stage's flags, and installs its $PROGRAMS.
set -euo pipefail
# shellcheck source=builder/plan/system/rustc/steps/tree.sh
. "$SCRIPTS/tree.sh"
# shellcheck source=builder/plan/system/rustc/steps/parts.sh
. "$SCRIPTS/parts.sh"

# A tool that training never ran has no profile.
if [ -n "${PROFILE:-}" ] && [ ! -f "$PROFILE/merged.profdata" ]; then
  RUSTC_STAGE_FLAGS=${RUSTC_STAGE_FLAGS/"-Cprofile-use=$PROFILE/merged.profdata"/}
  PROFILE=
fi

# rustdoc embeds these, and Debian's binary package lacks them.
for name in LICENSE-APACHE LICENSE-MIT; do
  [ -f "src/librustdoc/html/static/$name.txt" ] || cp -p vendor/rustc-stable-hash-*/"$name" "src/librustdoc/html/static/$name.txt"
done

# Bootstrap builds a tool that does not link the compiler among its own helpers.
staged=bootstrap-tools
[ -z "${PARTS:-}" ] || staged=stage1-tools
RUSTC_STAGED=$staged x build --stage 1 "$TOOL"
for program in $PROGRAMS; do
  name=${program##*/}
  mkdir -p "$OUT/${program%/*}"
  cp "$BUILD/$TARGET/stage1-tools-bin/${name/#rustdoc/rustdoc_tool_binary}" "$OUT/$program"
done

[[ $TARGET == *-linux-* ]] || exit 0
program=${PROGRAMS%% *}
sections=$(llvm-readelf --sections --wide "$OUT/$program")
[[ $RUSTC_STAGE_FLAGS != *-Cprofile-generate* || $sections == *__llvm_prf_cnts* ]] ||
  fail "$program is not instrumented: this tree's bootstrap does not build it in $staged"
[[ -z ${PROFILE:-} || $sections == *.text.hot* ]] ||
  fail "the profile of $program did not apply: train again, without --profiles"
