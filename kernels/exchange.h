// The argument of the kernel in exchange.cuh, for both the host's compiler and NVRTC. That kernel
// waits for `first_wait_count` flags, makes the copies, raises flags, and waits for the rest.
#ifndef HD_KERNELS_EXCHANGE_H
#define HD_KERNELS_EXCHANGE_H

enum { HD_EXCHANGE_FLAGS = 16, HD_EXCHANGE_COPIES = 8, HD_EXCHANGE_THREADS = 512 };
// What a report holds where no loop has passed its `max`, but a wait has ended without its flag.
enum { HD_REPORT_LATE = 0x7fffffff };

// `count` is in the kernel's own memory, and says how far this end of the flag has got.
typedef struct {
  unsigned long long *flag, *count;
  unsigned long long stride,
      lag;  // Of a wait, which ends when the flag is `lag` short of the count.
} hd_exchange_flag;

// The units of all the copies are counted through.
typedef struct {
  char *to;
  const char *from;
  unsigned long long to_pitch, from_pitch;
  unsigned row_units, first_unit;
} hd_exchange_copy;

typedef struct {
  unsigned first_wait_count, wait_count, raise_count, copy_count, unit_bytes, unit_count;
  unsigned hands_over;  // It lets the next launch start before its own waits have ended.
  unsigned long long patience_ns;
  unsigned long long *overrun;  // As for a setter. While it is not 0, nothing waits.
  unsigned *report;             // Likewise.
  unsigned *grace_ms;           // On the host. Unless it is 0, it takes the place of the patience.
  hd_exchange_flag waits[HD_EXCHANGE_FLAGS], raises[HD_EXCHANGE_FLAGS];
  hd_exchange_copy copies[HD_EXCHANGE_COPIES];
} hd_exchange;

#endif
