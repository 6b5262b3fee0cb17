heddle: 1
name: five kernels
description: >
  Five kernels of one block each. They share no data, so they run at once, where a stream
  would run them one after another.

params:
  rounds: 100000
outputs:
  result: u32[5, 256]
kernels:
  churn:
    args: [out u32 result, u32 seed, i32 rounds]
    code: |
      __global__ void churn(unsigned *result, unsigned seed, int rounds) {
        unsigned x = seed + threadIdx.x;
        for (int i = 0; i < rounds; i++) x = (x ^ x >> 15) * 2654435761u + 1;
        result[threadIdx.x] = x;
      }
nodes:
  - for: k in range(5)
    nodes:
      - name: churn
        kernel: churn
        args: ["result[k]", 1000 * k, rounds]
        threads: 256
