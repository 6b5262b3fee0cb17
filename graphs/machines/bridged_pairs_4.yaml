# Four cards on one socket, with NVLink bridges from 0 to 2 and from 1 to 3.
heddle_machine: 1
x-gpu: &gpu {name: RTX 3090, memory: 24GiB, speed: 0.3, sm_count: 82, host_bandwidth: 25GB/s}
devices:
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
links:
  - {between: [0, 1, 2, 3], kind: PHB}
  - {between: [0, 2], kind: NV4}
  - {between: [1, 3], kind: NV4}
