// The cost of the cheapest path from the top of a grid to each cell of a row. A path goes straight
// down, or one column to the side.
__global__ void paths_start(int *to, int *cost, int n) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) to[j] = cost[j];
}

__global__ void paths_row(int *from, int *to, int *cost, int n, int row) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j < n) {
    int least = from[j];
    if (j > 0) least = min(least, from[j - 1]);
    if (j < n - 1) least = min(least, from[j + 1]);
    to[j] = least + cost[row * n + j];
  }
}
