# shellcheck shell=bash
# Makes the profile runtime of a target. Debian's clang has one for Linux only.
if [[ $TARGET == *-msvc ]]; then
  library=$OUT/clang_rt.profile.lib
  # Some builds of clang ask for it by this name.
  ln -s clang_rt.profile.lib "$OUT/clang_rt.profile-${TARGET%%-*}.lib"
else
  library=$OUT/libprofile.a
fi
read -ra flags <<<"$CFLAGS"

touch probe.c
own=$("$CC" "${flags[@]}" -fprofile-generate -### probe.c 2>&1 | sed -nE 's/.*"([^"]*clang_rt\.profile[^"]*\.(a|lib))".*/\1/p' | tail -n 1)
if [ -f "$own" ]; then
  cp "$own" "$library"
  exit
fi

major=$("$CC" -dumpversion)
case ${major%%.*} in
19 | 20 | 21 | 22) ;;
*)
  echo "error: clang $major has no profiler runtime for $TARGET, and the one that builder compiles suits clang 19 to 22" >&2
  exit 1
  ;;
esac

source=$BUILDER_ROOT/source/compiler-rt
flags+=(-O2 -w "-I$source/include" -DCOMPILER_RT_HAS_ATOMICS=1)
case $TARGET in
# With no C runtime named, it suits /MT and /MD alike.
*-msvc) flags+=(-MT -Zl) ;;
*-darwin) flags+=(-fvisibility=hidden -DCOMPILER_RT_HAS_FCNTL_LCK=1 -DCOMPILER_RT_HAS_UNAME=1) ;;
esac
printf '%s\0' "$source"/lib/profile/*.c "$source"/lib/profile/*.cpp |
  xargs -0 -n 4 -P "$JOBS" "$CC" "${flags[@]}" -c --
shopt -s nullglob
"$AR" rcs "$library" ./*.o ./*.obj
