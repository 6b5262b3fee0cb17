#include "tests/support/bound_run.h"

#include <random>

namespace test {
namespace {

constexpr size_t kAlignedWords = HEDDLE_ALIGNMENT / sizeof(uint32_t);

enum Kind { kPinned, kPageable, kDevice, kKindCount, kUnbound };

struct Binding {
  Kind kind = kUnbound;
  size_t first = 0;
};

class Run {
 public:
  Run(const Model &model, Config config, uint32_t seed)
      : model_(model), buffers_(model.memory->buffers), random_(seed) {
    ChooseOptions(config);
    session_ = std::make_unique<Session>(model.yaml, config);
    slots_.assign(config.slot_count, {buffers_, std::vector<Binding>(buffers_.size())});
    TakeRegions(config);
  }

  // Nothing waits until the last of them has been launched.
  void Launch(int count) {
    for (int i = 0; i < count; i++) {
      uint32_t slot = Below(slots_.size());
      for (size_t b = 0; b < buffers_.size(); b++)
        if (IsBindable(b) && (Below(2) || !Fits(slot, b, slots_[slot].bindings[b])))
          Rebind(slot, b);
      session_->Set("gain", model_.memory->scalar = random_());
      ticket_ = session_->Launch(slot);
      if (model_.replay) Interpret(slots_[slot]);
    }
  }

  void Compare() {
    session_->Wait(ticket_);
    if (!model_.replay) return;
    EXPECT_EQ(Values(regions_[kPinned], regions_[kPinned] + words_), shadows_[kPinned]);
    EXPECT_EQ(pageable_, shadows_[kPageable]);
    EXPECT_EQ(window_->Read<uint32_t>("all"), shadows_[kDevice]);
    for (uint32_t slot = 0; slot < slots_.size(); slot++) {
      for (size_t b = 0; b < buffers_.size(); b++) {
        if (buffers_[b].role == HEDDLE_INPUT || buffers_[b].role == HEDDLE_TEMP || IsInPlace(b))
          continue;
        const auto &expected = buffers_[b].role == HEDDLE_STATE ? buffers_ : slots_[slot].buffers;
        EXPECT_EQ(session_->Read<uint32_t>(buffers_[b].name, slot), expected[b].values)
            << buffers_[b].name << " of slot " << slot;
      }
    }
  }

 private:
  struct Slot {
    std::vector<RandomGraph::Buffer> buffers;
    std::vector<Binding> bindings;
  };

  uint32_t Below(size_t limit) { return random_() % limit; }
  size_t Words(size_t b) const { return buffers_[b].values.size(); }
  bool IsInPlace(size_t b) const { return flags_[b] & HEDDLE_BUFFER_IN_PLACE; }
  bool IsCommon(size_t b) const {
    return buffers_[b].role == HEDDLE_STATE || flags_[b] & HEDDLE_BUFFER_SHARED;
  }
  bool IsBindable(size_t b) const {
    return buffers_[b].role != HEDDLE_TEMP && (IsInPlace(b) || !IsCommon(b));
  }

  void ChooseOptions(Config &config) {
    Handle<heddle_machine> opened = OpenMachine(config.devices, config.topology);
    const hd_machine &machine = opened->machine;
    has_one_memory_ = machine.backend.is_simulated || machine.is_split || machine.device_count == 1;
    config.slot_count = 1 + Below(4);
    for (const RandomGraph::Buffer &buffer : buffers_) {
      uint32_t home = buffer.home, flags = 0;
      bool has_region =
          home == HD_NONE || home == HD_HOST || home == 0 || (home < HD_HOST && has_one_memory_);
      if (buffer.role != HEDDLE_TEMP && has_region && Below(2)) flags |= HEDDLE_BUFFER_IN_PLACE;
      if (buffer.role == HEDDLE_INPUT && !Below(4)) flags |= HEDDLE_BUFFER_SHARED;
      flags_.push_back(config.buffer_flags[buffer.name] = flags);
      own_kinds_.push_back(home == HD_HOST ? kPinned : kDevice);
      if (buffer.role != HEDDLE_TEMP) words_ += 2 * (buffer.values.size() + kAlignedWords);
    }
  }

  // A region is the memory of one kind, and its shadow is what it should hold. The test reaches
  // device memory through a window: a graph that has only that, as state.
  void TakeRegions(const Config &config) {
    words_ = 2 * words_ + kAlignedWords;
    Config first;
    first.devices = session_->plan().machine.backend.is_simulated ? "cpu:1" : "0";
    first.buffer_flags = {{"all", HEDDLE_BUFFER_IN_PLACE}};
    first.as_written = config.as_written;
    pinned_ = TakeMemory(first.devices, HEDDLE_MEMORY_PINNED, words_ * sizeof(uint32_t));
    device_ = TakeMemory(first.devices, HEDDLE_MEMORY_DEVICE, words_ * sizeof(uint32_t));
    for (Values &shadow : shadows_)
      std::generate_n(std::back_inserter(shadow), words_, std::ref(random_));
    pageable_ = shadows_[kPageable];
    regions_[kPinned] = static_cast<uint32_t *>(heddle_memory_data(pinned_.get()));
    regions_[kPageable] = pageable_.data();
    regions_[kDevice] = static_cast<uint32_t *>(heddle_memory_data(device_.get()));
    std::copy_n(shadows_[kPinned].begin(), words_, regions_[kPinned]);
    window_ = std::make_unique<Session>(
        "{heddle: 1, state: {all: 'u32[" + std::to_string(words_) + "]'}, nodes: []}", first);
    window_->Bind("all", regions_[kDevice]);
    window_->Write("all", shadows_[kDevice]);
  }

  bool Fits(uint32_t slot, size_t b, Binding at) const {
    if (at.kind == kUnbound) return !IsInPlace(b);
    for (size_t other = 0; other < buffers_.size(); other++) {
      Binding there = slots_[slot].bindings[other];
      if (other != b && there.kind == at.kind && at.first < there.first + Words(other) &&
          there.first < at.first + Words(b) &&
          (buffers_[b].role != HEDDLE_INPUT || buffers_[other].role != HEDDLE_INPUT))
        return false;
    }
    return true;
  }

  Binding Draw(size_t b) {
    size_t first = Below(words_ - Words(b) + 1);
    if (IsInPlace(b)) return {own_kinds_[b], first / kAlignedWords * kAlignedWords};
    return {Below(5) ? static_cast<Kind>(Below(has_one_memory_ ? kKindCount : kDevice)) : kUnbound,
            first};
  }

  void Rebind(uint32_t slot, size_t b) {
    Binding at = Draw(b);
    for (int tries = 0; !Fits(slot, b, at); at = Draw(b))
      if (++tries > 10000) throw std::logic_error("no room for " + buffers_[b].name);
    session_->Bind(buffers_[b].name, at.kind == kUnbound ? nullptr : regions_[at.kind] + at.first,
                   slot);
    for (Slot &other : slots_)
      if (IsCommon(b) || &other == &slots_[slot]) other.bindings[b] = at;
  }

  void Interpret(Slot &slot) {
    for (size_t b = 0; b < buffers_.size(); b++) {
      if (!IsCommon(b)) buffers_[b].values = slot.buffers[b].values;
      if (Binding at = slot.bindings[b]; at.kind != kUnbound)
        std::copy_n(&shadows_[at.kind][at.first], Words(b), buffers_[b].values.begin());
    }
    model_.replay();
    slot.buffers = buffers_;
    for (size_t b = 0; b < buffers_.size(); b++)
      if (Binding at = slot.bindings[b]; at.kind != kUnbound)
        std::copy_n(buffers_[b].values.begin(), Words(b), &shadows_[at.kind][at.first]);
  }

  const Model &model_;
  std::vector<RandomGraph::Buffer> &buffers_;
  std::mt19937 random_;
  std::vector<uint32_t> flags_;
  std::vector<Kind> own_kinds_;  // Of the memory that a buffer in place needs.
  std::vector<Slot> slots_;
  bool has_one_memory_ = false;  // All devices can use that of the first.
  size_t words_ = 0;
  Handle<heddle_memory> pinned_{nullptr, heddle_memory_destroy},
      device_{nullptr, heddle_memory_destroy};
  Values pageable_, shadows_[kKindCount];
  uint32_t *regions_[kKindCount] = {};
  std::unique_ptr<Session> session_, window_;
  heddle_ticket ticket_ = 0;
};

}  // namespace

void ExpectSameWhenBound(const Model &model, Config config, uint32_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed) + ", capture " + std::to_string(config.capture) +
               " on " + config.devices + "\n" + model.yaml);
  try {
    Run run(model, std::move(config), seed);
    for (int count : {2, 20}) {
      run.Launch(count);
      run.Compare();
    }
  } catch (const std::exception &failure) {
    ADD_FAILURE() << failure.what();
  }
}

}  // namespace test
