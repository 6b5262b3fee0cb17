#include "tools/bench/compiled_kernels.h"
#include "tools/bench/kernels.cu"

void *CompiledKernel(const std::string &name) {
  return name == "blend" ? (void *)blend : (void *)churn;
}
