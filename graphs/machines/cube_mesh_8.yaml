# Eight GPUs with six NVLinks each: two full meshes of four, joined at their corners.
# The other pairs have no peer access.
heddle_machine: 1
x-gpu: &gpu {name: V100, memory: 32GiB, speed: 0.3, sm_count: 80, host_bandwidth: 12GB/s}
devices:
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 1}
  - {<<: *gpu, numa: 1}
  - {<<: *gpu, numa: 1}
  - {<<: *gpu, numa: 1}
links:
  - {between: [0, 1], kind: NV1}
  - {between: [0, 2], kind: NV1}
  - {between: [0, 3], kind: NV2}
  - {between: [0, 4], kind: NV2}
  - {between: [1, 2], kind: NV2}
  - {between: [1, 3], kind: NV1}
  - {between: [1, 5], kind: NV2}
  - {between: [2, 3], kind: NV2}
  - {between: [2, 6], kind: NV1}
  - {between: [3, 7], kind: NV1}
  - {between: [4, 5], kind: NV1}
  - {between: [4, 6], kind: NV1}
  - {between: [4, 7], kind: NV2}
  - {between: [5, 6], kind: NV2}
  - {between: [5, 7], kind: NV1}
  - {between: [6, 7], kind: NV2}
