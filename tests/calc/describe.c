#include <stdio.h>

void describe(long value) {
  /* COLD */
  for (long divisor = 2; divisor < 12; divisor++)
    if (value % divisor == 0)
      fprintf(stderr, "a multiple of %ld\n", divisor);
  printf("%ld\n", value);
}
