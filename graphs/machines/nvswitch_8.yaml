# Eight like GPUs on an NVSwitch. Each has 18 NVLinks, which all its transfers share.
heddle_machine: 1
x-gpu: &gpu {name: H100, memory: 80GiB, speed: 1, host_bandwidth: 50GB/s}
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
  - {between: [0, 1, 2, 3, 4, 5, 6, 7], kind: NV18, medium: switch}
