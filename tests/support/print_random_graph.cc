// usage: print_random_graph SEED DEVICE_COUNT
#include <iostream>

#include "tests/support/random_graph.h"

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  std::cout << test::RandomGraph(std::stoi(argv[1]), std::stoi(argv[2])).yaml;
}
