// A chip with insulated edges, heated by `power` and cooled by the air. A block of 16 by 16 threads
// loads a tile into shared memory, and updates the 14 by 14 cells inside its halo.
__global__ void tiled_heat_step(float *from, float *to, float *power, int n) {
  __shared__ float tile[16][16];
  int x = threadIdx.x, y = threadIdx.y;
  int j = blockIdx.x * 14 + x - 1;
  int i = blockIdx.y * 14 + y - 1;
  bool is_on_chip = i >= 0 && i < n && j >= 0 && j < n;
  if (is_on_chip) tile[y][x] = from[i * n + j];
  __syncthreads();

  if (is_on_chip && x > 0 && x < 15 && y > 0 && y < 15) {
    float here = tile[y][x];
    float north = i > 0 ? tile[y - 1][x] : here;
    float south = i < n - 1 ? tile[y + 1][x] : here;
    float west = j > 0 ? tile[y][x - 1] : here;
    float east = j < n - 1 ? tile[y][x + 1] : here;
    to[i * n + j] = here + 0.1f * (north + south + west + east - 4.0f * here) +
                    0.5f * power[i * n + j] + 0.01f * (20.0f - here);
  }
}
