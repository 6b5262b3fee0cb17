# For kernels.yaml to include.
heddle: 1
structs:
  Start: [i32 index]
kernels:
  place:
    args: [out f32 z, Start start]
    code: |
      struct Start { int index; };
      __global__ void place(float *z, Start start) { z[start.index + threadIdx.x] = threadIdx.x + 1; }
