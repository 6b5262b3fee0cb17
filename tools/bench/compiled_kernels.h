#ifndef TOOLS_BENCH_COMPILED_KERNELS_H
#define TOOLS_BENCH_COMPILED_KERNELS_H

#include <string>

// A kernel of kernels.cu as nvcc compiled it, for cudaLaunchKernel.
void *CompiledKernel(const std::string &name);

#endif
