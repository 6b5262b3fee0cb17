# Two cards with no peer access: all that they exchange goes through host memory.
heddle_machine: 1
x-gpu: &gpu {name: RTX 4090, memory: 24GiB, speed: 0.3, sm_count: 128, host_bandwidth: 25GB/s}
devices:
  - {<<: *gpu, numa: 0}
  - {<<: *gpu, numa: 0}
links: []
