// Regions against sets of single elements.
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <random>
#include <set>

extern "C" {
#include "engine/ir/partition.h"
}

namespace {

using Elements = std::multiset<std::array<int64_t, 3>>;

void Add(const hd_box &box, Elements &elements) {
  for (int64_t i = box.lo[0]; i < box.hi[0]; i++)
    for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
      for (int64_t k = box.lo[2]; k < box.hi[2]; k++) elements.insert({i, j, k});
}

void WithArena(std::function<void(hd_arena *)> work) {
  hd_arena_work call = [](void *context, hd_arena *arena, hd_error *) {
    (*static_cast<decltype(work) *>(context))(arena);
    return HEDDLE_OK;
  };
  ASSERT_EQ(hd_arena_run(call, &work, nullptr, nullptr), HEDDLE_OK);
}

hd_partition Build(const std::vector<hd_box> &boxes, hd_arena *arena) {
  hd_space_boxes list = {};
  for (const hd_box &box : boxes) HD_PUSH(arena, list, hd_space_box{0, &box});
  return hd_partition_build(&list, 1, arena);
}

void ExpectExactCover(const hd_partition &partition, const hd_box &box, hd_arena *arena) {
  hd_cover cover = {};
  hd_region region = {};
  Elements expected, covered, merged;
  Add(box, expected);
  hd_partition_cover(&partition, 0, &box, arena, &cover);
  for (uint32_t i = 0; i < cover.inside.count; i++) {
    HD_PUSH(arena, region, hd_partition_box(&partition, 0, cover.inside.items[i]));
    Add(HD_LAST(region), covered);
  }
  EXPECT_EQ(covered, expected);
  hd_region_merge(&region);
  for (uint32_t i = 0; i < region.count; i++) Add(region.items[i], merged);
  EXPECT_EQ(merged, expected);
}

TEST(Partition, CoversEachOfItsBoxesExactly) {
  for (uint32_t seed = 0; seed < 40; seed++) {
    std::mt19937 random(seed);
    std::vector<hd_box> boxes(1 + seed, hd_box{3, {}, {}});
    for (hd_box &box : boxes)
      for (int axis = 0; axis < 3; axis++)
        box.hi[axis] =
            (box.lo[axis] = static_cast<int>(random() % 6)) + static_cast<int>(random() % 6);
    WithArena([&](hd_arena *arena) {
      hd_partition partition = Build(boxes, arena);
      for (const hd_box &box : boxes) ExpectExactCover(partition, box, arena);
    });
  }
}

TEST(Partition, GrowsInStepWithBlocksOnADiagonal) {
  std::vector<hd_box> boxes;
  for (int64_t i = 0; i < 4096; i++) boxes.push_back({2, {i, i}, {i + 1, i + 1}});
  WithArena([&](hd_arena *arena) { EXPECT_LT(Build(boxes, arena).cells.count, 8 * boxes.size()); });
}

TEST(Region, MergesTilesIntoOneBox) {
  std::vector<hd_box> tiles;
  for (int64_t i = 0; i < 12; i++)
    tiles.push_back({2, {i * 5 % 12 / 4, i * 5 % 4}, {i * 5 % 12 / 4 + 1, i * 5 % 4 + 1}});
  hd_region region = {tiles.data(), 12, 12};
  hd_region_merge(&region);
  hd_box whole = {2, {0, 0}, {3, 4}};
  EXPECT_EQ(region.count, 1U);
  EXPECT_TRUE(hd_box_equal(&tiles[0], &whole));
}

}  // namespace
