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

runtime=$(find "$PREFIX" -name libomp.so)
if [ -n "$runtime" ]; then
  clang -fopenmp -x c - "-Wl,-rpath,${runtime%/*}" -o parallel <<<'
    int main(void) { int n = 0;
      #pragma omp parallel num_threads(3) reduction(+ : n)
      n++;
      return n != 3; }'
  ./parallel
fi
