// Dependence distances and aliasing, against all pairs of threads of small launches.
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

extern "C" {
#include "engine/ir/access_function.h"
}

namespace {

struct Touch {
  std::array<int64_t, 4> indices;  // The thread and the block along x, and then along y.
  int64_t address;
};

struct Access {
  hd_access_function function = {};
  std::vector<Touch> touches;
};

constexpr uint32_t kBlock[] = {3, 2, 1};
constexpr int64_t kBlockCount = 3;

bool Holds(hd_bounds bounds, int64_t value) { return bounds.lo <= value && value <= bounds.hi; }

class Maker {
 public:
  explicit Maker(uint32_t seed) : random_(seed) {}

  // Mostly an element of a 2-D array, near the thread's own.
  Access Make() {
    Access made;
    hd_access_function &f = made.function;
    f.bytes = Draw(6) ? 4 : 1 << Draw(4);
    f.lane_count = 1;
    f.mode = HD_WRITE;
    f.origin = Draw(2) ? 0 : Draw(5) ? 4 * (Draw(21) - 10) : Draw(9);
    f.reach = {-100000, 100000};
    for (int k = 0; k < 2; k++) {
      int64_t unit = Draw(8) ? 4 + 28 * k : 4 * (Draw(19) - 9);
      f.axes[k] = {unit, Draw(8) ? unit * kBlock[k] : 4 * (Draw(19) - 9), Range(kBlock[k]),
                   Range(kBlockCount), Range(kBlock[k] * kBlockCount)};
    }
    f.free_count = !Draw(4);
    f.free[0] = {4 + 4 * Draw(12), f.free_count ? 1 + Draw(5) : 0};
    for (int64_t x = 0; x < kBlock[0] * kBlockCount; x++)
      for (int64_t y = 0; y < kBlock[1] * kBlockCount; y++) AddThread(made, {x, y});
    return made;
  }

 private:
  int64_t Draw(int64_t count) { return static_cast<int64_t>(random_() % count); }

  hd_bounds Range(int64_t count) {
    int64_t lo = Draw(4) ? 0 : Draw(count);
    return {lo, Draw(4) ? count - 1 : lo + Draw(count - lo)};
  }

  static void AddThread(Access &access, std::array<int64_t, 2> global) {
    const hd_access_function &f = access.function;
    Touch touch = {{}, f.origin};
    for (size_t k = 0; k < 2; k++) {
      int64_t thread = touch.indices[2 * k] = global[k] % kBlock[k],
              block = touch.indices[2 * k + 1] = global[k] / kBlock[k];
      const hd_axis_terms &terms = f.axes[k];
      if (!Holds(terms.threads, thread) || !Holds(terms.blocks, block) ||
          !Holds(terms.global, global[k]))
        return;
      touch.address += thread * terms.thread_bytes + block * terms.block_bytes;
    }
    for (int64_t step = 0; step <= f.free[0].last; step++, touch.address += f.free[0].bytes)
      access.touches.push_back(touch);
  }

  std::mt19937 random_;
};

TEST(AccessFunctions, HaveAllTheirDistancesAndAliasesFound) {
  int apart_count = 0, found_apart_count = 0;
  for (uint32_t seed = 0; seed < 8000; seed++) {
    Maker maker(seed);
    Access a = maker.Make(), b = maker.Make();
    hd_located_access x = {&a.function, kBlock, 0, 0, 0}, y = {&b.function, kBlock, 0, 0, 0};
    hd_distances found = {};
    hd_add_distances(&x, &y, &found);
    uint32_t alias = hd_alias_in_thread(&x, &y);
    bool crosses_blocks = false;
    for (const Touch &s : a.touches)
      for (const Touch &t : b.touches) {
        bool meet =
            s.address < t.address + b.function.bytes && t.address < s.address + a.function.bytes;
        if (s.indices == t.indices && alias != HD_SOME_BYTES) {
          ASSERT_EQ(alias, meet ? HD_SAME_BYTES : HD_OTHER_BYTES) << seed;
          ASSERT_TRUE(!meet || s.address == t.address) << seed;
        }
        for (size_t k = 0; meet && k < 2; k++) {
          ASSERT_TRUE(found.exists &&
                      Holds(found.threads[k], s.indices[2 * k] - t.indices[2 * k]) &&
                      Holds(found.blocks[k], s.indices[2 * k + 1] - t.indices[2 * k + 1]))
              << seed;
          crosses_blocks |= s.indices[2 * k + 1] != t.indices[2 * k + 1];
        }
      }
    apart_count += !crosses_blocks;
    found_apart_count += !found.exists || !(found.blocks[0].lo | found.blocks[0].hi |
                                            found.blocks[1].lo | found.blocks[1].hi);
  }
  EXPECT_GT(2 * found_apart_count, apart_count);
}

}  // namespace
