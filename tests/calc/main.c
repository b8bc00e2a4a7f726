/* A tiny stack machine: enough of a program for PGO and BOLT to work on. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nonce.h"

long evaluate(const char *program, long rounds);
void describe(long value);

int main(int argc, char **argv) {
  if (argc < 2 || !strcmp(argv[1], "--version")) {
    puts("calc " NONCE);
    return 0;
  }
  char program[256];
  long rounds;
  FILE *file = fopen(argv[1], "r");
  if (!file || fscanf(file, "%ld %255s", &rounds, program) != 2) {
    fprintf(stderr, "cannot read %s\n", argv[1]);
    return 1;
  }
  describe(evaluate(program, rounds));
  return 0;
}
