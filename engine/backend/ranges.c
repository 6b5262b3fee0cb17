// NVTX is only headers, which come with the CUDA Toolkit. A build without them has no ranges.
#include "engine/backend/ranges.h"

#include "engine/base/table.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

static nvtxDomainHandle_t domain;

static void create_domain(void) { domain = nvtxDomainCreateA("heddle"); }

// Only a tool gives out domains.
static bool is_heard(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_domain);
  return domain != NULL;
}

void hd_range_open(const char *name, uint64_t replay) {
  nvtxEventAttributes_t range = {
      .version = NVTX_VERSION,
      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
      .payloadType = replay ? NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 : NVTX_PAYLOAD_UNKNOWN,
      .payload.ullValue = replay,
      .messageType = NVTX_MESSAGE_TYPE_ASCII,
      .message.ascii = name};
  if (is_heard()) nvtxDomainRangePushEx(domain, &range);
}

void hd_range_close(void) {
  if (is_heard()) nvtxDomainRangePop(domain);
}
#else
static bool is_heard(void) { return false; }
void hd_range_open(const char *name, uint64_t replay) { (void)name, (void)replay; }
void hd_range_close(void) {}
#endif

// An unrolled loop can put a step in one command many times.
static const char *name_of(const hd_executable *exe, const hd_members *members, hd_arena *arena) {
  hd_text name = hd_text_new(arena);
  hd_table seen = {0};
  for (const hd_member *m = members->items; m < members->items + members->count; m++) {
    uint32_t *slot = hd_table_slot(&seen, &m->step, sizeof m->step, arena);
    if (*slot == HD_NONE)
      hd_text_printf(&name, "%s%s", name.length ? " + " : "", exe->steps.items[m->step].name);
    *slot = 0;
  }
  return name.chars;
}

const char *const *hd_range_names(const hd_executable *exe, hd_arena *arena) {
  if (!is_heard()) return NULL;
  const char **names = HD_NEW_ARRAY(arena, const char *, exe->commands.count);
  for (uint32_t id = 0; id < exe->commands.count; id++)
    names[id] = name_of(exe, &exe->commands.items[id].members, arena);
  return names;
}
