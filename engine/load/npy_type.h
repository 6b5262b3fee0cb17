// The type in the header of a .npy file, in any spelling that numpy.dtype takes for a number.
#ifndef HD_LOAD_NPY_TYPE_H
#define HD_LOAD_NPY_TYPE_H

#include "engine/load/array.h"

// `descr` starts with the Python value, such as '<f4'. Sets the array's kind, item size and byte
// order, or fails with what the file holds instead of numbers.
hd_status hd_read_npy_type(const char *descr, hd_array *array, hd_error *err);

#endif
