unsigned weigh(unsigned sum, unsigned char byte) {
  if (byte >= '0' && byte <= '9') return sum * 10 + (byte - '0');
  for (int round = 0; round < (byte & 7); round++) sum ^= (sum << 3) + byte;
  return sum;
}
