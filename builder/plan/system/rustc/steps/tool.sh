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

if [ ! -d debian/patches ]; then
  # Cargo starts sooner, and on more machines, than with the image's curl and its thirty libraries.
  export LIBCURL_NO_PKG_CONFIG=1
  [[ $TARGET != *-linux-* ]] || export OPENSSL_STATIC=1
fi
# rustdoc embeds these, and Debian's binary package lacks them.
for name in LICENSE-APACHE LICENSE-MIT; do
  [ -f "src/librustdoc/html/static/$name.txt" ] || cp -p vendor/rustc-stable-hash-*/"$name" "src/librustdoc/html/static/$name.txt"
done

RUSTC_STAGED=stage1-tools x build --stage 1 "$TOOL"
for program in $PROGRAMS; do
  name=${program##*/}
  mkdir -p "$OUT/${program%/*}"
  cp "$BUILD/$TARGET/stage1-tools-bin/${name/#rustdoc/rustdoc_tool_binary}" "$OUT/$program"
done

if [ -n "${PROFILE:-}" ] && [[ $TARGET == *-linux-* ]]; then
  [[ $(llvm-readelf --sections --wide "$OUT/${PROGRAMS%% *}") == *.text.hot* ]] ||
    fail "the profile of ${PROGRAMS%% *} did not apply: train again, without --profiles"
fi
