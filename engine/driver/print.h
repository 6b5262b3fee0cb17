// Each IR as text, for `--dump-after`. Its form may change from one release to the next.
#ifndef HD_DRIVER_PRINT_H
#define HD_DRIVER_PRINT_H

#include "engine/driver/stages.h"

void hd_print_expanded(const hd_driver *d, hd_text *text);
void hd_print_users_ptx(const hd_driver *d, hd_text *text);
void hd_print_program(const hd_driver *d, hd_text *text);
void hd_print_dependences(const hd_driver *d, hd_text *text);
void hd_print_placement(const hd_driver *d, hd_text *text);
void hd_print_routing(const hd_driver *d, hd_text *text);
void hd_print_plan(const hd_driver *d, hd_text *text);
void hd_print_executable(const hd_driver *d, hd_text *text);
void hd_print_cuda(const hd_driver *d, hd_text *text);
void hd_print_wrappers(const hd_driver *d, hd_text *text);

#endif
