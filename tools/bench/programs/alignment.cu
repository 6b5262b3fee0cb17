// Needleman-Wunsch scores of two sequences of length n. `score` has one more row and column than
// `similarity`, for the empty prefixes. A block of 16 threads fills a tile of 16 by 16, one
// anti-diagonal after another, and a launch takes the tiles of one anti-diagonal of the matrix.
__global__ void alignment_tiles(int *score, int *similarity, int n, int gap, int diagonal,
                                int first) {
  __shared__ int best[17][17];
  __shared__ int match[16][16];
  int t = threadIdx.x, pitch = n + 1;
  int left = 16 * (first + blockIdx.x);
  int top = 16 * diagonal - left;

  if (t == 0) best[0][0] = score[top * pitch + left];
  if (left + t < n) best[0][t + 1] = score[top * pitch + left + t + 1];
  if (top + t < n) best[t + 1][0] = score[(top + t + 1) * pitch + left];
  for (int i = 0; i < 16; i++)
    if (top + i < n && left + t < n) match[i][t] = similarity[(top + i) * n + left + t];
  __syncthreads();

  for (int wave = 0; wave < 31; wave++) {
    int i = wave - t;
    if (i >= 0 && i < 16 && top + i < n && left + t < n)
      best[i + 1][t + 1] = max(best[i][t] + match[i][t], max(best[i][t + 1], best[i + 1][t]) - gap);
    __syncthreads();
  }

  for (int i = 0; i < 16; i++)
    if (top + i < n && left + t < n)
      score[(top + i + 1) * pitch + left + t + 1] = best[i + 1][t + 1];
}
