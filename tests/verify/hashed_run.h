// Says what a program computes, without the verifier.
#ifndef TESTS_VERIFY_HASHED_RUN_H
#define TESTS_VERIFY_HASHED_RUN_H

#include "tests/verify/fusion_mutant.h"

extern "C" {
#include "engine/ir/loop_nest.h"
}

namespace test {

// The slow and obvious answer. Runs a program with a hash for each element, and addresses elements
// as the backends do. Threads run one by one, either first to last or last to first.
class HashedRun {
 public:
  using Memory = std::vector<std::vector<uint64_t>>;

  // What two replays leave in the buffers that last; nothing if an access leaves its view.
  static Memory Results(const hd_program &program, bool backwards) {
    HashedRun run(program, backwards);
    WithArena([&](hd_arena *arena, hd_error *) {
      run.arena_ = arena;
      for (int replay = 0; replay < 2; replay++) run.Round(0);
      return HEDDLE_OK;
    });
    for (uint32_t b = 0; b < program.buffers.count; b++)
      if (program.buffers.items[b].role == HEDDLE_TEMP && program.buffers.items[b].home == HD_NONE)
        run.memory_[b].clear();
    return run.has_strayed_ ? Memory() : run.memory_;
  }

 private:
  HashedRun(const hd_program &program, bool backwards) : program_(program), backwards_(backwards) {
    for (uint32_t b = 0; b < program.buffers.count; b++) {
      memory_.emplace_back(hd_box_volume(&program.buffers.items[b].whole));
      for (size_t i = 0; i < memory_[b].size(); i++) memory_[b][i] = Mix(Mix(1, b), i);
    }
  }

  static uint64_t Mix(uint64_t a, uint64_t b) {
    a = (a * 0x9e3779b97f4a7c15 + b + 1) * 0xbf58476d1ce4e5b9;
    return a ^ a >> 29;
  }

  // The element that is `offset` past the first of the view.
  uint64_t &At(const hd_view &view, int64_t offset, bool may_leave_view = false) {
    const hd_buffer &buffer = program_.buffers.items[view.buffer];
    int64_t flat = offset + static_cast<int64_t>(hd_buffer_offset_bytes(&buffer, &view.box) /
                                                 hd_type_size(buffer.type));
    has_strayed_ |= static_cast<size_t>(flat) >= memory_[view.buffer].size();
    for (int64_t axis = view.box.rank, rest = flat; !may_leave_view && axis-- > 0;
         rest /= buffer.shape.extents[axis]) {
      int64_t index = rest % buffer.shape.extents[axis];
      has_strayed_ |= index < view.box.lo[axis] || index >= view.box.hi[axis];
    }
    return has_strayed_ ? nowhere_ : memory_[view.buffer][flat];
  }

  hd_loop_nest Nest(const hd_access *accesses, uint32_t count, const hd_map *map) {
    std::vector<hd_use> uses(count);
    for (uint32_t a = 0; a < count; a++) uses[a].view = accesses[a].view;
    return hd_nest_make(&program_, uses.data(), count, map, arena_);
  }

  template <typename Action>
  void ForEach(const hd_access &access, Action action) {
    hd_loop_nest nest = Nest(&access, 1, nullptr);
    for (uint64_t i = 0; i < nest.volume; i++) action(At(access.view, hd_nest_offset(&nest, 0, i)));
  }

  // Every element that it writes depends on all that it reads.
  void Opaque(const hd_task &task) {
    uint64_t hash = task.pos.line;
    for (const hd_access *a = task.accesses; a < task.accesses + task.access_count; a++)
      if (a->mode & HD_READ) ForEach(*a, [&](uint64_t &element) { hash = Mix(hash, element); });
    for (const hd_access *a = task.accesses; a < task.accesses + task.access_count; a++)
      if (a->mode & HD_WRITE)
        ForEach(*a, [&](uint64_t &element) { element = hash = Mix(hash, 0); });
  }

  std::vector<uint64_t> Terms(const hd_task &task, const hd_loop_nest &nest, uint64_t element) {
    std::vector<uint64_t> values;
    for (uint32_t i = 0, index = task.access_count; i < task.map->formula.count; i++) {
      const hd_term &term = task.map->formula.terms[i];
      uint64_t hash = Mix(term.kind == HD_TERM_LITERAL ? HD_TERM_CONSTANT : term.kind, term.type);
      if (term.kind <= HD_TERM_CONSTANT) hash = Mix(hash, term.value.u64);
      if (term.kind == HD_TERM_SCALAR) hash = Mix(hash, term.id);
      if (term.kind == HD_TERM_OP) hash = Mix(hash, term.op);
      if (term.kind == HD_TERM_INDEX) hash = Mix(hash, hd_nest_offset(&nest, index++, element));
      if (term.kind == HD_TERM_LOAD)
        hash = At(task.accesses[term.id].view, hd_nest_offset(&nest, term.id, element),
                  task.map->sweeps);
      for (uint32_t arg = 0; arg < hd_term_arity(&term); arg++)
        hash = Mix(hash, values[term.args[arg]]);
      values.push_back(hash);
    }
    return values;
  }

  void Map(const hd_task &task) {
    const hd_map *map = task.map;
    hd_loop_nest nest = Nest(task.accesses, task.access_count, map);
    if (map && map->reduction) ForEach(task.accesses[0], [](uint64_t &sum) { sum = 0; });
    for (uint32_t sweep = 0; sweep < (map && map->sweeps ? map->sweeps->count : 1); sweep++) {
      for (uint64_t i = 0; i < nest.volume; i++) {
        uint64_t element = backwards_ ? nest.volume - 1 - i : i;
        auto at = [&](uint32_t a) -> uint64_t & {
          return At(task.accesses[a].view, hd_nest_offset(&nest, a, element));
        };
        std::vector<uint64_t> values = map ? Terms(task, nest, element) : std::vector{at(1)};
        if (sweep % 2)
          at(1) = values[map->sweeps->other_terms - 1];
        else
          at(0) = map && map->reduction ? at(0) + Mix(element, values.back()) : values.back();
        for (uint32_t s = 0; map && s < map->stored_count; s++) at(s + 1) = values[map->stored[s]];
      }
    }
    if (map && map->sweeps) ForEach(task.accesses[1], [](uint64_t &undefined) { undefined = 0; });
    if (task.kind == HD_TASK_CONDITION) holds_ = At(task.accesses[0].view, 0) & 1;
  }

  void Block(uint32_t id) {
    const hd_control_block &block = program_.blocks.items[id];
    bool holds = holds_;
    if (block.kind == (holds ? HD_BLOCK_ELSE : HD_BLOCK_THEN)) return;
    for (uint64_t r = 0; r < block.rounds && (holds_ || block.kind != HD_BLOCK_WHILE); r++)
      Round(id);
    holds_ = holds;
  }

  void Round(uint32_t id) {
    for (uint32_t t = program_.blocks.items[id].first; t < program_.blocks.items[id].end; t++) {
      const hd_task &task = program_.tasks.items[t];
      if (task.kind == HD_TASK_BLOCK) {
        Block(task.inner);
        t = program_.blocks.items[task.inner].end - 1;
      } else if (task.map || task.kind == HD_TASK_COPY) {
        Map(task);
      } else {
        Opaque(task);
      }
    }
  }

  const hd_program &program_;
  bool backwards_, holds_ = false, has_strayed_ = false;
  Memory memory_;
  uint64_t nowhere_ = 0;
  hd_arena *arena_ = nullptr;
};

}  // namespace test

#endif
