#!/bin/bash
# Runs a program on each of the OpenMP and offload runtimes that the product has.
set -euo pipefail
runtime=$(find "$PREFIX/" -name libomp.so)
[ -n "$runtime" ] || exit 0
header=$(find "$PREFIX/" -name omp.h)
compile() { clang -fopenmp -I"${header%/*}" -L"${runtime%/*}" "-Wl,-rpath,${runtime%/*}" "$@" main.c -o main; }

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

[ -f "${runtime%/*}/libomptarget.so" ] || exit 0
# The host as a device of its own, with its own memory.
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
echo "offloaded to the host device"
