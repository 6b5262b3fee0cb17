// Kernels that the program, or a plugin, brings.
//
// A kernel with neither `file` nor `code` is external. On GPUs it runs as a `__global__` function,
// as a callback that enqueues work on a stream, as a CUDA graph, or as a host function. On cpu
// devices, a host function is the only one that can run, and also takes the place of a kernel's own
// code.
//
// The functions must not throw, nor call Heddle on the exec that calls them. They, and `user`,
// must outlive the execs. A host function starts in the default floating-point modes. The others
// run in those of the thread that called Heddle.
#ifndef HEDDLE_EXTERNAL_H
#define HEDDLE_EXTERNAL_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif

// HEDDLE_GLOBAL(f) is the heddle_global of the `__global__` function f. Use it where
// <cuda_runtime.h> is included, in the program or the library that holds f: only the CUDA runtime
// that is linked there knows f, and Heddle may have another. It makes no CUDA call.
//
// HEDDLE_KERNEL_HANDLE(k) is that of a cudaKernel_t or a CUkernel.
#ifdef __cplusplus
#define HEDDLE_MAKE_GLOBAL_(...) (heddle_global{__VA_ARGS__})
#else
#define HEDDLE_MAKE_GLOBAL_(...) ((heddle_global){__VA_ARGS__})
#endif
#define HEDDLE_GLOBAL(...)                         \
  HEDDLE_MAKE_GLOBAL_((const void *)(__VA_ARGS__), \
                      (void (*)(void))(cudaError_t(*)(cudaKernel_t *, const void *))cudaGetKernel)
#define HEDDLE_KERNEL_HANDLE(kernel) HEDDLE_MAKE_GLOBAL_((const void *)(kernel), NULL)

// Give `global`, `enqueue`, `graph` or `host`; or one of the first three, and `host` for cpu
// devices.
typedef struct heddle_external_kernel {
  size_t size;
  const char *name;  // A key of the graph's `kernels`.
  // Runs the kernel on cpu devices; and on GPUs if it is external and has no other form, with its
  // views in host memory. There it runs on a thread of CUDA's, and must make no CUDA call.
  heddle_host_function host;
  void *user;  // Passed to the functions.

  heddle_global global;

  // Puts the kernel's work on call->stream, whose context is current. It is normally called only by
  // heddle_exec_create, more than once, while the stream is captured: it must not wait or allocate.
  // heddle_launch captures it again when a buffer that it uses in place has other memory. Where a
  // node's arguments use scalars, it is called uncaptured instead, each time that the node runs. A
  // failure in heddle_launch is a HEDDLE_FAULT.
  heddle_host_function enqueue;
  int is_uncaptured;  // Not 0: always call `enqueue` in that second way. It may wait and allocate.
  // These may be NULL. heddle_exec_create calls `setup` once for each node that has `enqueue`,
  // outside any capture, to make handles and descriptors. It must not use the buffers. If it
  // returns 0, *state becomes that node's call->state, and goes to `teardown` when the exec ends.
  // Work that it puts on the default stream is waited for.
  int (*setup)(const heddle_host_call *call, void **state);
  void (*teardown)(void *state, void *user);

  // A cudaGraph_t. It and `graph_memory` must outlive the execs, and it must be fit to be a child
  // graph. The kernel's arguments are all views, and graph_memory[i] is where the graph has
  // argument i, as a row-major array. A view that is elsewhere is copied there and back; one that
  // is bound in place to that memory is not. A launch that would copy over other bound memory is
  // refused. An exec runs one such node at a time on a device, but execs do not wait for each
  // other.
  void *graph;
  void *const *graph_memory;
  size_t graph_memory_count;
} heddle_external_kernel;

// Gives one of the graph's kernels an implementation, for plans compiled from now on, in the place
// of any that was registered before. It changes the graph, so no other thread may be using that.
HEDDLE_CALL heddle_graph_register(heddle_graph *graph, const heddle_external_kernel *kernel,
                                  heddle_error **err);

// ---- Plugins. One is a shared library that needs this header, and no link to Heddle:
//
//   HEDDLE_PLUGIN(plugin) {
//     heddle_external_kernel kernel = {.size = sizeof kernel, .name = "sort", .enqueue = sort};
//     plugin->offer(plugin, &kernel);
//     return 0;
//   }

// Valid during the call only.
typedef struct heddle_plugin {
  size_t size;  // sizeof(heddle_plugin) in the library
  // Registers the kernel if the graph has one of its name. A fault in it fails the loading.
  void (*offer)(struct heddle_plugin *plugin, const heddle_external_kernel *kernel);
} heddle_plugin;

// Starts the plugin's function, which is called for each graph. Any result but 0 fails the loading.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared.
#ifdef __cplusplus
#define HEDDLE_PLUGIN(name) extern "C" HEDDLE_API int heddle_plugin_main(heddle_plugin *name)
#else
#define HEDDLE_PLUGIN(name) HEDDLE_API int heddle_plugin_main(heddle_plugin *name)
#endif
// NOLINTEND(bugprone-macro-parentheses)

// Loads a plugin, which stays for as long as the process, and registers its kernels; or, after a
// failure, none of them. A `path` with no '/' is looked for in the current folder, and then as
// dlopen does. It changes the graph, so no other thread may be using that.
HEDDLE_CALL heddle_graph_load_plugin(heddle_graph *graph, const char *path, heddle_error **err);

#ifdef __cplusplus
}
#endif

#endif  // HEDDLE_EXTERNAL_H
