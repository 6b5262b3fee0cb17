// The kernels of interpreter.cu, as loops.
enum { TILE = 16 };

void stencil(const float *restrict a, float *restrict b, int n) {
  for (int y = 1; y < n - 1; y++)
    for (int i = y * n + 1; i < y * n + n - 1; i++)
      b[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

static void multiply_tile(const float *restrict a, float *restrict b, int n, int row, int column) {
  float left[TILE][TILE], right[TILE][TILE], sums[TILE][TILE] = {{0}};
  for (int first = 0; first < n; first += TILE) {
    for (int y = 0; y < TILE; y++)
      for (int x = 0; x < TILE; x++) {
        left[y][x] = a[(row + y) * n + first + x];
        right[y][x] = a[(first + y) * n + column + x];
      }
    for (int y = 0; y < TILE; y++)
      for (int x = 0; x < TILE; x++)
        for (int k = 0; k < TILE; k++) sums[y][x] += left[y][k] * right[k][x];
  }
  for (int y = 0; y < TILE; y++)
    for (int x = 0; x < TILE; x++) b[(row + y) * n + column + x] = sums[y][x];
}

void product(const float *restrict a, float *restrict b, int n) {
  for (int row = 0; row < n; row += TILE)
    for (int column = 0; column < n; column += TILE) multiply_tile(a, b, n, row, column);
}
