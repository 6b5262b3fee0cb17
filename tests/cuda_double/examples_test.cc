// Every example through the real CUDA backend.
#include <filesystem>

#include "tests/cuda_double/exercise.h"
#include "tests/cuda_double/pasted.h"

namespace test {
namespace {

std::vector<std::string> ExampleNames() {
  std::vector<std::string> names;
  for (const auto &file : std::filesystem::directory_iterator("graphs"))
    if (file.path().extension() == ".yaml") names.push_back(file.path().stem());
  std::sort(names.begin(), names.end());
  return names;
}

class Example : public testing::TestWithParam<std::string> {
 protected:
  void Run(const Hardware &hardware, Config config) {
    config.path = "graphs/" + GetParam() + ".yaml";
    std::string yaml = ReadFile(config.path);
    // Two rounds of a loop show all that more would.
    if (yaml.find("\n  steps:") != std::string::npos) config.settings["steps"] = "4";
    ExpectCleanRun(hardware, yaml, config);
  }
};

TEST_P(Example, RunsCleanlyOn2And8And16Gpus) {
  for (const Hardware &hardware : {Hardware(2), Hardware::CubeMesh(), Hardware::Switched(16)}) {
    SCOPED_TRACE(std::to_string(hardware.count()) + " GPUs");
    for (heddle_capture capture : kCaptures) Run(hardware, OnGpus(capture));
  }
}

TEST_P(Example, RunsCleanlyOnEachPastedMachine) {
  std::vector<PastedMachine> machines = PastedMachines();
  if (machines.empty()) GTEST_SKIP() << "no ../shared/topologies";
  for (const PastedMachine &machine : machines) {
    SCOPED_TRACE(machine.path);
    Config config = OnGpus();
    config.topology = machine.path;
    Run(machine.hardware, config);
  }
}

INSTANTIATE_TEST_SUITE_P(Graphs, Example, testing::ValuesIn(ExampleNames()),
                         [](const auto &test) { return test.param; });

}  // namespace
}  // namespace test
