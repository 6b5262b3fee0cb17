# Every key of a machine file.
heddle_machine: 1
name: three
description: Two cards on a switch, and a slow one
devices:
  - {name: big, memory: 80GiB, sm_count: 132, arch: 90, numa: 0, host_bandwidth: 50GB/s}
  - {name: half, memory: 24GB, speed: 0.5, numa: 1}
  - {}
links:
  - {between: [0, 1, 2], kind: PHB}
  - {between: [0, 1], bandwidth: 90GB/s, latency: 1.5us, medium: switch}
