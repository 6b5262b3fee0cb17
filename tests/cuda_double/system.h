// NVML and sysfs for the double's hardware.
#ifndef TESTS_CUDA_DOUBLE_SYSTEM_H
#define TESTS_CUDA_DOUBLE_SYSTEM_H

#include "tests/cuda_double/hardware.h"

extern "C" {
#include "engine/backend/cuda/nvml.h"
}

namespace test::fake {

// Discovery uses it for as long as it lives, which `hardware` must too.
class System {
 public:
  explicit System(const Hardware &hardware);
  System(const System &) = delete;
  System &operator=(const System &) = delete;
  ~System();

 private:
  std::string folder_;
  hd_system system_;
};

}  // namespace test::fake

#endif
