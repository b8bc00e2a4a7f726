# shellcheck shell=bash
# Prints what identifies a machine's tools, for the keys of steps that run without an image.
for tool in cc c++ clang ld ld.lld llvm-profdata llvm-bolt rustc cargo cmake make ninja; do
  if found=$(command -v "$tool"); then
    echo "$tool: $(wc -c <"$found") $("$tool" --version 2>&1)"
  fi
done
ls -d /usr/lib/llvm-*/bin/* 2>/dev/null
uname -sm
