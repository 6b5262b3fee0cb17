// Fused programs, and copies of them that a test may damage.
#ifndef TESTS_VERIFY_FUSION_MUTANT_H
#define TESTS_VERIFY_FUSION_MUTANT_H

#include "tests/support/random_graph.h"

extern "C" {
#include "engine/passes/passes.h"
#include "engine/verify/verify.h"
}

namespace test {

// Returns the message of its error, or nothing.
inline std::string WithArena(std::function<hd_status(hd_arena *, hd_error *)> work,
                             hd_arena **kept = nullptr) {
  hd_error error = {};
  hd_arena_work call = [](void *context, hd_arena *arena, hd_error *err) {
    return (*static_cast<decltype(work) *>(context))(arena, err);
  };
  std::string message = hd_arena_run(call, &work, kept, &error) ? hd_error_message(&error) : "";
  hd_error_clear(&error);
  return message;
}

inline size_t AffineCount(const hd_task &task) {
  const hd_formula &formula = task.map->formula;
  return task.access_count +
         std::count_if(formula.terms, formula.terms + formula.count,
                       [](const hd_term &term) { return term.kind == HD_TERM_INDEX; });
}

inline bool IsFused(const hd_task &task) { return task.map && task.map->affines; }

// A graph before and after each step of fusion.
class Fusion {
 public:
  explicit Fusion(const std::string &yaml, const std::string &devices = "cpu:1")
      : session_(yaml, AsWritten(yaml, devices)), written(session_.plan().program) {
    hd_arena *arena = nullptr;
    WithArena(
        [&](hd_arena *own, hd_error *) {
          fused = hd_fuse(written, own);
          swept = hd_fuse_sweeps(fused, own);
          return HEDDLE_OK;
        },
        &arena);
    arena_.reset(arena);
  }

 private:
  static Config AsWritten(const std::string &yaml, const std::string &devices) {
    Config config = RandomGraph::On(devices);
    if (yaml.find("kernels:") == std::string::npos) config.host_functions.clear();
    config.as_written = true;
    return config;
  }

  Session session_;
  Handle<hd_arena> arena_{nullptr, hd_arena_destroy};

 public:
  const hd_program *written, *fused = nullptr, *swept = nullptr;
};

// A copy of what a step of fusion has made, which may be changed.
class Mutant {
 public:
  struct Map {
    hd_task &task;
    hd_map &map;
    hd_access *accesses;
    hd_affine_access *affines;
    hd_term *terms;
    uint32_t *stored;
    hd_sweeps *sweeps;

    hd_term &First(hd_term_kind kind) const {
      hd_term *end = terms + map.formula.count;
      hd_term *found = std::find_if(terms, end, [&](const hd_term &t) { return t.kind == kind; });
      if (found == end) throw std::logic_error("no such term");
      return *found;
    }
    hd_affine_access &FirstIndex() const { return affines[task.access_count]; }
    void DropLastStore() const {
      uint32_t dropped = map.stored_count--;
      std::copy(affines + dropped + 1, affines + AffineCount(task), affines + dropped);
      std::copy(accesses + dropped + 1, accesses + task.access_count--, accesses + dropped);
      for (hd_term *t = terms; t < terms + map.formula.count; t++) t->id -= t->kind == HD_TERM_LOAD;
    }
  };

  Mutant(const Fusion &fusion, bool of_sweeps)
      : program(of_sweeps ? *fusion.swept : *fusion.fused), fusion_(fusion), of_sweeps_(of_sweeps) {
    program.tasks.items = Copy(program.tasks.items, program.tasks.count);
    program.blocks.items = Copy(program.blocks.items, program.blocks.count);
    program.orders.items = Copy(program.orders.items, program.orders.count);
  }

  hd_task &Task(const std::string &name) {
    for (uint32_t t = 0; t < program.tasks.count; t++)
      if (std::string(program.tasks.items[t].name).rfind(name, 0) == 0)
        return program.tasks.items[t];
    throw std::logic_error("no task " + name);
  }

  Map Edit(const std::string &name) { return Edit(Task(name)); }
  Map Edit(hd_task &task) {
    hd_map &map = *Copy(task.map, 1);
    Map own = {task,
               map,
               Copy(task.accesses, task.access_count),
               Copy(map.affines, AffineCount(task)),
               Copy(map.formula.terms, map.formula.count),
               Copy(map.stored, map.stored_count),
               map.sweeps ? Copy(map.sweeps, 1) : nullptr};
    task.map = &map;
    task.accesses = own.accesses;
    map.affines = own.affines;
    map.formula.terms = own.terms;
    map.stored = own.stored;
    map.sweeps = own.sweeps;
    return own;
  }

  void Remove(const hd_task &task) {
    auto id = static_cast<uint32_t>(&task - program.tasks.items);
    hd_task *tasks = program.tasks.items;
    std::copy(tasks + id + 1, tasks + program.tasks.count--, tasks + id);
    for (uint32_t b = 0; b < program.blocks.count; b++) {
      hd_control_block &block = program.blocks.items[b];
      for (uint32_t *t : {&block.first, &block.end, &block.task}) *t -= *t != HD_NONE && *t > id;
    }
  }

  std::string Objection() const {
    return WithArena([&](hd_arena *arena, hd_error *err) {
      return hd_verify_fusion(fusion_.written, of_sweeps_ ? fusion_.fused : &program, &program,
                              arena, err);
    });
  }

  hd_program program;

 private:
  template <typename T>
  T *Copy(const T *items, size_t count) {
    auto copy = std::make_shared<std::vector<T>>(items, items + count);
    copies_.push_back(copy);
    return copy->data();
  }

  const Fusion &fusion_;
  bool of_sweeps_;
  std::vector<std::shared_ptr<void>> copies_;
};

}  // namespace test

#endif
