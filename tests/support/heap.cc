#include "tests/support/heap.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

namespace {

std::atomic<uint64_t> count, doomed;

bool Allowed() {
  if (++count != doomed) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

uint64_t test::AllocationCount() { return count; }
void test::FailAllocation(uint64_t countdown) { doomed = countdown ? count + countdown : 0; }

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker chooses the
// names.
#define WRAP(name, params, args)         \
  extern "C" void *__real_##name params; \
  extern "C" void *__wrap_##name params { return Allowed() ? __real_##name args : nullptr; }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t items, size_t size), (items, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

// Only tests and the CUDA double are C++, and their allocations neither count nor fail.
void *operator new(size_t size, const std::nothrow_t &) noexcept { return __real_malloc(size); }

void *operator new(size_t size) {
  if (void *memory = __real_malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void *memory) noexcept { free(memory); }
void operator delete(void *memory, size_t) noexcept { free(memory); }
