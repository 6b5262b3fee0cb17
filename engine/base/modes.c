// Every launch comes through here, and fegetenv with fesetenv takes several times as long as all of
// this does.
#include "engine/base/modes.h"

#include <fenv.h>
#include <locale.h>

static _Thread_local struct {
  bool are_put_aside;
  femode_t floats;
  int exceptions;
  locale_t locale;
} callers;

bool hd_modes_enter(void) {
  if (callers.are_put_aside) return false;
  callers.are_put_aside = true;
  callers.exceptions = fetestexcept(FE_ALL_EXCEPT);
  fegetmode(&callers.floats);
  fesetmode(FE_DFL_MODE);
  // The C library has one lasting object for this locale.
  callers.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
  return true;
}

bool hd_modes_leave(void) {
  if (!callers.are_put_aside) return false;
  callers.are_put_aside = false;
  freelocale(uselocale(callers.locale));
  // On x87, a flag that we have raised would trap as soon as the caller's traps are on again.
  int ours = fetestexcept(FE_ALL_EXCEPT) & ~callers.exceptions;
  if (ours) feclearexcept(ours);
  fesetmode(&callers.floats);
  return true;
}
