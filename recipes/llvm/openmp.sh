#!/bin/bash
# openmp.sh threads|offload: runs a program on the product's OpenMP or offload runtime.
set -euo pipefail
runtime=$(find "$PREFIX/" -name libomp.so)
[ -n "$runtime" ] || { echo "error: the product has no libomp.so" >&2 && exit 1; }
header=$(find "$PREFIX/" -name omp.h)
compile() { clang -fopenmp -I"${header%/*}" -L"${runtime%/*}" "-Wl,-rpath,${runtime%/*}" "$@" main.c -o main; }

threads() {
  cat >main.c <<'SOURCE'
int main(void) {
  int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
  threads++;
  return threads != 3;
}
SOURCE
  compile
  ./main
}

# The host as a device of its own, with its own memory.
offload() {
  [ -f "${runtime%/*}/libomptarget.so" ] || { echo "error: the product has no libomptarget.so" >&2 && exit 1; }
  cat >main.c <<'SOURCE'
#include <omp.h>
int main(void) {
  int sent = 21, doubled = 0, fell_back = 1;
#pragma omp target map(to : sent) map(from : doubled, fell_back)
  {
    doubled = sent *= 2;
    fell_back = omp_is_initial_device();
  }
  return sent != 21 || doubled != 42 || fell_back;
}
SOURCE
  compile -fopenmp-targets="$(clang -dumpmachine)"
  OMP_TARGET_OFFLOAD=mandatory ./main
}

"$1"
