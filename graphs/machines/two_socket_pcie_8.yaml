# Eight GPUs with no NVLink: four on each socket, in pairs that share a PCIe switch.
heddle_machine: 1
x-gpu: &gpu {name: L40S, memory: 48GiB, speed: 0.3, sm_count: 142, host_bandwidth: 25GB/s}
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
  - {between: [0, 1, 2, 3, 4, 5, 6, 7], kind: SYS}
  - {between: [0, 1, 2, 3], kind: NODE}
  - {between: [4, 5, 6, 7], kind: NODE}
  - {between: [0, 1], kind: PIX}
  - {between: [2, 3], kind: PIX}
  - {between: [4, 5], kind: PIX}
  - {between: [6, 7], kind: PIX}
