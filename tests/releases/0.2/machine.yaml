# Hosts that differ, and a range of devices.
heddle_machine: 1
devices:
  - {name: big, memory: 80GiB}
  - {name: half, memory: 24GB, speed: 0.5, numa: 1}
  - {}
  - {name: far, host: 1}
  - {}
links:
  - {between: [0-2], bandwidth: 90GB/s, latency: 1.5us}
network: {bandwidth: 40GB/s, latency: 12us}
