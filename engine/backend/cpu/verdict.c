#include "engine/backend/cpu/verdict.h"

void hd_verdict_tell(hd_verdict *verdict, uint32_t earlier, bool holds,
                     const hd_first_failure *failure) {
  uint32_t listeners = (uint32_t)__builtin_popcount(verdict->devices) - 1;
  if (!listeners || !hd_counter_wait_unless(&verdict->heard, earlier * listeners, failure)) return;
  verdict->holds = holds;
  hd_counter_raise(&verdict->told);
}

bool hd_verdict_hear(hd_verdict *verdict, uint32_t earlier, const hd_first_failure *failure) {
  if (!hd_counter_wait_unless(&verdict->told, earlier + 1, failure)) return false;
  bool holds = verdict->holds;
  hd_counter_raise(&verdict->heard);
  return holds;
}
