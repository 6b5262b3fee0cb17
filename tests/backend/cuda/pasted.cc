#include "tests/backend/cuda/pasted.h"

#include <jansson.h>

#include <filesystem>
#include <map>
#include <memory>

namespace test {
namespace {

using Kinds = std::vector<std::vector<std::string>>;

// No GPU has this many NVLinks to each of several others, except through a switch.
constexpr unsigned kSwitchedLinks = 12;

Kinds ReadKinds(const json_t *rows) {
  Kinds kinds(json_array_size(rows));
  for (size_t a = 0; a < kinds.size(); a++)
    for (size_t b = 0; b < kinds.size(); b++)
      kinds[a].emplace_back(json_string_value(json_array_get(json_array_get(rows, a), b)));
  return kinds;
}

Hardware Build(const Kinds &kinds) {
  static const std::map<std::string, Pcie> kLevels = {{"PIX", Pcie::kPix},
                                                      {"PXB", Pcie::kPxb},
                                                      {"PHB", Pcie::kPhb},
                                                      {"NODE", Pcie::kNode},
                                                      {"SYS", Pcie::kSys}};
  Hardware hardware(static_cast<int>(kinds.size()));
  hardware.ForEachPair([&](int a, int b, Pair &pair) {
    const std::string &kind = kinds[hardware.BusRank(a)][hardware.BusRank(b)];
    pair.are_peers = kind != "SYS";
    if (kLevels.count(kind))
      pair.pcie = kLevels.at(kind);
    else if (unsigned links = std::stoul(kind.substr(2)); links < kSwitchedLinks)
      pair.nvlinks = links;
    else
      hardware.gpus[a].switch_links = hardware.gpus[b].switch_links = links;
  });
  return hardware;
}

}  // namespace

std::vector<PastedMachine> PastedMachines() {
  std::filesystem::path folder = "tests/load/topologies";
  std::unique_ptr<json_t, void (*)(json_t *)> expected(
      json_load_file((folder / "expected.json").c_str(), 0, nullptr), json_decref);
  if (!expected) throw std::runtime_error("cannot read expected.json");
  std::vector<PastedMachine> machines;
  const char *name;
  json_t *entry;
  json_object_foreach(expected.get(), name, entry) {
    Kinds kinds = ReadKinds(json_object_get(entry, "links"));
    machines.push_back({(folder / name).string() + ".txt", kinds, Build(kinds)});
  }
  return machines;
}

}  // namespace test
