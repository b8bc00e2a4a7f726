__attribute__((noinline)) static unsigned long step(char op, unsigned long value) {
  /* HOT */
  switch (op) {
  case '+': return value + 7;
  case '*': return value * 31;
  case '^': return value ^ (value >> 5);
  case '/': return value % 2 ? 3 * value + 1 : value / 2;
  default: return value;
  }
}

long evaluate(const char *program, long rounds) {
  unsigned long value = 1;
  while (rounds-- > 0)
    for (const char *op = program; *op; op++)
      value = step(*op, value);
  return (long)(value % 1000003);
}
