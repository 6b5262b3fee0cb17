// The bytes of a container, for the readers of both formats.
#ifndef HD_LOAD_CONTAINER_FILE_H
#define HD_LOAD_CONTAINER_FILE_H

#include "engine/load/container.h"

// Sets `fd` and `info`, from `path`.
hd_status hd_container_open_file(hd_container *container, hd_arena *arena, hd_error *err);

hd_status hd_container_read(const hd_container *container, uint64_t offset, void *into,
                            size_t bytes, hd_error *err);

// Fails if the file has been written to since it was opened.
hd_status hd_container_check_unchanged(const hd_container *container, hd_error *err);

// Both fail: for a file that lacks its end, and for one that breaks its format's rules.
hd_status hd_container_cut_short(const hd_container *container, const char *evidence,
                                 hd_error *err);
hd_status hd_container_damaged(const hd_container *container, const char *evidence, hd_error *err);

#endif
