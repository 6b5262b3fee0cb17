// The machines of tests/load/topologies.
#ifndef TESTS_BACKEND_CUDA_PASTED_H
#define TESTS_BACKEND_CUDA_PASTED_H

#include "tests/cuda_double/hardware.h"

namespace test {

struct PastedMachine {
  std::string path;                             // Of what `nvidia-smi topo -m` printed.
  std::vector<std::vector<std::string>> kinds;  // In the order of the buses.
  // Built from expected.json, not from Heddle's reading of the text. As on most real machines,
  // there is no peer access between sockets.
  Hardware hardware;
};

std::vector<PastedMachine> PastedMachines();

}  // namespace test

#endif
