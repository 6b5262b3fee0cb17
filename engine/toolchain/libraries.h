// The calls of NVRTC that Heddle makes, less the library's prefix. They are declared here so
// that Heddle builds without the toolkit.
#ifndef HD_TOOLCHAIN_LIBRARIES_H
#define HD_TOOLCHAIN_LIBRARIES_H

#include <stddef.h>
#include <stdint.h>

typedef struct hd_nvrtc_program_handle *hd_nvrtc_program;

enum { HD_NVRTC_SUCCESS = 0, HD_NVRTC_ERROR_OUT_OF_MEMORY = 1 };

// clang-format off
#define HD_NVRTC_CALLS(X)                                                                         \
  X(Version) X(GetErrorString) X(GetNumSupportedArchs) X(GetSupportedArchs) X(CreateProgram)      \
  X(DestroyProgram) X(AddNameExpression) X(CompileProgram) X(GetLoweredName)                      \
  X(GetProgramLogSize) X(GetProgramLog) X(GetPTXSize) X(GetPTX) X(GetCUBINSize) X(GetCUBIN)
// clang-format on

typedef int (*hd_nvrtc_size_call)(hd_nvrtc_program program, size_t *bytes);
typedef int (*hd_nvrtc_data_call)(hd_nvrtc_program program, char *data);

typedef struct {
  int (*Version)(int *major, int *minor);
  const char *(*GetErrorString)(int result);
  int (*GetNumSupportedArchs)(int *count);
  int (*GetSupportedArchs)(int *archs);
  int (*CreateProgram)(hd_nvrtc_program *program, const char *source, const char *name,
                       int header_count, const char *const *headers,
                       const char *const *header_names);
  int (*DestroyProgram)(hd_nvrtc_program *program);
  int (*AddNameExpression)(hd_nvrtc_program program, const char *expression);
  int (*CompileProgram)(hd_nvrtc_program program, int option_count, const char *const *options);
  int (*GetLoweredName)(hd_nvrtc_program program, const char *expression, const char **symbol);
  hd_nvrtc_size_call GetProgramLogSize, GetPTXSize, GetCUBINSize;
  hd_nvrtc_data_call GetProgramLog, GetPTX, GetCUBIN;
} hd_nvrtc_table;

#endif
