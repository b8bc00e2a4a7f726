#!/bin/bash
# Links and runs programs with whichever tools the options installed.
set -euo pipefail
cat >main.cc <<'SOURCE'
#include <iostream>
#include <stdexcept>
thread_local int answer = 42;
int main() {
  try { throw std::runtime_error("caught"); }
  catch (const std::exception &error) { std::cout << error.what() << ' ' << answer << '\n'; }
}
SOURCE
# The product's clang++ is first on the PATH, if there is one.
for options in -pie -static -Wl,--gc-sections,--icf=all; do
  clang++ -O2 -g "--ld-path=$PREFIX/bin/ld.lld" "$options" main.cc -o main
  [ "$(./main)" = "caught 42" ]
done
