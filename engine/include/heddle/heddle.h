// Heddle: plans a graph of kernels and copies over several devices, and replays it.
//
//   graph + machine --heddle_compile--> plan --heddle_exec_create--> exec --heddle_launch-->
//
// This header includes all the others. These rules hold for every call:
//   Errors     A call that can fail returns a status. Where `err` is not NULL, a failure sets *err
//              to an error that the caller destroys, and success sets it to NULL. A failed call
//              that makes an object leaves *out NULL. The library never prints or exits.
//   NULL       A NULL handle is HEDDLE_INVALID. Where there is no status, as for `destroy`,
//              the call does nothing, and gives 0 or NULL.
//   Ownership  Pointer arguments are borrowed for the call, unless it says otherwise.
//   Structs    A struct that starts with `size` only ever grows. Zero it and set `size` to its
//              sizeof, as in `heddle_options options = {.size = sizeof options};`. Other structs
//              never change. An enum may gain values.
//   Threads    Graphs, machines and plans may be read by several threads at once. An exec
//              serves one thread at a time.
//   Modes      No result or text depends on the thread's floating-point modes or its locale, and a
//              call leaves both as they were.
//   fork       In the child, every call on an exec or a stream of the parent's is HEDDLE_INVALID,
//              and destroying one does nothing. Graphs, machines and plans can still be used.
#ifndef HEDDLE_HEDDLE_H
#define HEDDLE_HEDDLE_H

#include "heddle/types.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define HEDDLE_API __attribute__((visibility("default")))
#define HEDDLE_MUST_USE __attribute__((warn_unused_result))
#else
#define HEDDLE_API
#define HEDDLE_MUST_USE
#endif
#define HEDDLE_CALL HEDDLE_API HEDDLE_MUST_USE heddle_status

#define HEDDLE_VERSION "0.2.0"

typedef struct heddle_error heddle_error;
typedef struct heddle_graph heddle_graph;
typedef struct heddle_machine heddle_machine;
typedef struct heddle_plan heddle_plan;
typedef struct heddle_exec heddle_exec;
typedef struct heddle_memory heddle_memory;

// The version of the library that is running.
HEDDLE_API const char *heddle_version(void);

// A type's name in graph files, such as "f32", and the bytes of one element. NULL and 0 for a
// value that is no type.
HEDDLE_API const char *heddle_type_name(heddle_type type);
HEDDLE_API size_t heddle_type_size(heddle_type type);

// ---- Errors. The strings live as long as the error. NULL stands for success, and has empty ones.

HEDDLE_API heddle_status heddle_error_status(const heddle_error *error);
// The cause alone.
HEDDLE_API const char *heddle_error_message(const heddle_error *error);
// Where it is: "" and 0 for an error that is in no file. Lines and columns count from 1.
HEDDLE_API const char *heddle_error_file(const heddle_error *error);
HEDDLE_API uint32_t heddle_error_line(const heddle_error *error);
HEDDLE_API uint32_t heddle_error_column(const heddle_error *error);
// Ready to print: "FILE:LINE:COLUMN: error: cause", the line and a caret, and a final newline.
HEDDLE_API const char *heddle_error_text(const heddle_error *error);

HEDDLE_API void heddle_error_destroy(heddle_error *error);

// ---- Graphs

// Reads a graph file and checks all that does not depend on params or devices.
HEDDLE_CALL heddle_graph_load(const char *path, heddle_graph **out, heddle_error **err);

// The same from memory. `path` names the text in errors, and relative paths start from its
// folder. It may be NULL, for the current folder.
HEDDLE_CALL heddle_graph_parse(const char *text, size_t length, const char *path,
                               heddle_graph **out, heddle_error **err);

// Lists the graph's params, scalars or buffers, from index 0 until it gives NULL. The name lives as
// long as the graph.
HEDDLE_API const char *heddle_graph_name(const heddle_graph *graph, heddle_name_kind kind,
                                         uint32_t index);

HEDDLE_API void heddle_graph_destroy(heddle_graph *graph);

// ---- Machines

// Describes the devices to plan for. `devices` is "auto" (also NULL), "0,2", "split:4",
// "split:56,8,16,40" or "cpu:4". "auto" gives cpu devices where there is no driver or no GPU.
//
// `topology` is NULL, or the path of a machine file or of the text of `nvidia-smi topo -m`. The
// devices are then planned as it says, and must be as many; "cpu" and "split" take its count.
HEDDLE_CALL heddle_machine_open(const char *devices, const char *topology, heddle_machine **out,
                                heddle_error **err);

HEDDLE_API uint32_t heddle_machine_device_count(const heddle_machine *machine);
// "cuda" or "cpu": a string that lasts for ever.
HEDDLE_API const char *heddle_machine_backend(const heddle_machine *machine);
// What a user should be told, such as why "auto" chose the cpu; or NULL.
HEDDLE_API const char *heddle_machine_notice(const heddle_machine *machine);

// Starts to create the first GPU's CUDA context on another thread, so that compiling does not add
// to the time that takes. Call it where an exec will follow. heddle_machine_destroy waits for the
// thread. It changes the machine, so no other thread may be using that.
HEDDLE_API void heddle_machine_wake(heddle_machine *machine);

// Describes one of its devices, which have ids from 0 to their count.
HEDDLE_CALL heddle_machine_device(const heddle_machine *machine, uint32_t id,
                                  heddle_device_info *info, heddle_error **err);

// Makes a machine of `count` of the devices, from `first` on, to run a graph on each device
// separately or to divide a host among processes. Slices of one split GPU that share no device have
// no SM in common.
HEDDLE_CALL heddle_machine_slice(const heddle_machine *machine, uint32_t first, uint32_t count,
                                 heddle_machine **out, heddle_error **err);

// The slice of that one device.
HEDDLE_CALL heddle_machine_select(const heddle_machine *machine, uint32_t device,
                                  heddle_machine **out, heddle_error **err);

// Times copies over every link and to the host, and puts the results in place of the machine's
// figures. It changes the machine, so no other thread may be using that. HEDDLE_UNAVAILABLE for cpu
// devices.
HEDDLE_CALL heddle_machine_measure(heddle_machine *machine, heddle_error **err);

// Describes the machine as "text", "json", or "yaml" for a machine file. The caller frees *out with
// heddle_text_destroy.
HEDDLE_CALL heddle_machine_render(const heddle_machine *machine, const char *format, char **out,
                                  heddle_error **err);

HEDDLE_API void heddle_machine_destroy(heddle_machine *machine);

// ---- Plans

// Receives a remark that is no error, during the call that was given it.
typedef void (*heddle_notice_function)(const char *text, void *user);

typedef struct heddle_options {
  size_t size;
  const heddle_setting *settings;  // Where a name repeats, the last one counts.
  size_t setting_count;
  const heddle_input_shape *input_shapes;
  size_t input_shape_count;
  heddle_capture capture;
  int as_written;  // Not 0: run every node as written, with no fusing or batching.
  // Not 0: cpu devices poison their memory, and reorder and delay their work at random from this
  // seed, as far as the plan allows. For testing host functions, and Heddle.
  uint64_t stress_seed;
  heddle_notice_function notice;  // May be NULL.
  void *notice_user;
  // NULL, or the path of a profile from heddle_tune. Its times take the place of estimates, and
  // what it lacks is told in a notice.
  const char *profile;
  // How many sets of inputs and outputs an exec has, up to HEDDLE_MAX_SLOTS; 0 stands for 1.
  uint32_t slot_count;
  const heddle_buffer_option *buffer_options;  // Where a name repeats, its flags add up.
  size_t buffer_option_count;
  // Not 0: a kernel also faults on a race, on a read of memory that nothing has written, and on an
  // access that contradicts its declaration. It needs cpu devices, and is much slower.
  uint64_t checked;
  // Other paths for the files that buffers name. `name` is a `file` as the graph spells it, without
  // its #NAME. `value` is a path from the working folder: of a file, or of a folder that has one of
  // that name. Where a name repeats, the last one counts.
  const heddle_setting *files;
  size_t file_count;
  const heddle_parted_buffer *parted_buffers;  // Where a name repeats, the last one counts.
  size_t parted_buffer_count;
} heddle_options;

// Decides where and in what order `graph` runs on `machine`, compiles its kernels, reads the
// files that it names, and proves the result right. Touches no GPU; equal inputs give an equal
// plan. `options` may be NULL. The plan needs neither the graph nor the machine afterwards. Of a
// .safetensors or .npz file it reads only the headers, and keeps the file open for its execs. On a
// joined machine, it does so with every array file.
HEDDLE_CALL heddle_compile(const heddle_graph *graph, const heddle_machine *machine,
                           const heddle_options *options, heddle_plan **out, heddle_error **err);

// Finds what heddle_compile would find, without starting the CUDA driver. `devices` and `topology`
// are as for heddle_machine_open; "auto" stands for the fewest devices that the graph's pins allow.
HEDDLE_CALL heddle_check(const heddle_graph *graph, const char *devices, const char *topology,
                         const heddle_options *options, heddle_error **err);

// Compiles as heddle_compile does, and gives the IR or the code after one pass, as text for
// heddle_text_destroy. The error for an unknown pass lists them. If a later pass fails, that is
// only a notice. The passes and their text may change from one release to the next.
HEDDLE_CALL heddle_dump(const heddle_graph *graph, const heddle_machine *machine,
                        const heddle_options *options, const char *pass, char **out,
                        heddle_error **err);

// Describes a buffer before its graph is compiled, as it would be for `machine` and `options`. With
// a NULL machine, the extents and the bytes are 0. The name lives as long as the graph.
HEDDLE_CALL heddle_graph_buffer(const heddle_graph *graph, const heddle_machine *machine,
                                const heddle_options *options, const char *name,
                                heddle_buffer_info *info, heddle_error **err);

// Times each distinct node of the graph on each kind of device, and gives the text of a profile,
// which the caller frees with heddle_text_destroy. The nodes run, host functions too, on
// buffers of their own that hold their initial values. The times of options->profile are kept,
// where they are not measured again.
HEDDLE_CALL heddle_tune(const heddle_graph *graph, const heddle_machine *machine,
                        const heddle_options *options, char **out, heddle_error **err);

// How many slots its execs have.
HEDDLE_API uint32_t heddle_plan_slot_count(const heddle_plan *plan);

// Buffers and scalars each have ids from 0 to their count.
HEDDLE_API uint32_t heddle_plan_buffer_count(const heddle_plan *plan);
HEDDLE_API uint32_t heddle_plan_scalar_count(const heddle_plan *plan);

// Gives the id that has a name. HEDDLE_INVALID if there is none.
HEDDLE_CALL heddle_plan_find_buffer(const heddle_plan *plan, const char *name, uint32_t *id,
                                    heddle_error **err);
HEDDLE_CALL heddle_plan_find_scalar(const heddle_plan *plan, const char *name, uint32_t *id,
                                    heddle_error **err);

// Describes the buffer or the scalar that has an id.
HEDDLE_CALL heddle_plan_buffer(const heddle_plan *plan, uint32_t id, heddle_buffer_info *info,
                               heddle_error **err);
HEDDLE_CALL heddle_plan_scalar(const heddle_plan *plan, uint32_t id, heddle_scalar_info *info,
                               heddle_error **err);

// Describes a device's part of one of the options' `parted_buffers`.
HEDDLE_CALL heddle_plan_part(const heddle_plan *plan, uint32_t buffer, uint32_t device,
                             heddle_part_info *info, heddle_error **err);

// Describes the plan as "text", "steps", "json", "dot" or "html". The caller frees *out with
// heddle_text_destroy.
HEDDLE_CALL heddle_plan_render(const heddle_plan *plan, const char *format, char **out,
                               heddle_error **err);

// Gives the "html", with the measured run in the file `trace` beside the prediction.
// HEDDLE_INVALID if that is not a trace of this graph, with these params, on as many devices.
HEDDLE_CALL heddle_plan_overlay(const heddle_plan *plan, const char *trace, char **out,
                                heddle_error **err);

// Frees a text that any call has given.
HEDDLE_API void heddle_text_destroy(char *text);

// Destroy the plan's execs first.
HEDDLE_API void heddle_plan_destroy(heddle_plan *plan);

// ---- Execs. Each call leaves the thread's current CUDA device as it found it.
//
// A slot is one set of inputs and outputs; state and scalars are common to all. With several, one
// replay's copies in, another's work and a third's copies out run at once. The result is always
// that of one replay after another, in the order of their launches.

// Takes device memory, loads the kernels, captures the CUDA graphs and gives the buffers their
// initial values. Those in a .safetensors or .npz file are read now, so a bad one is HEDDLE_INVALID
// here. The exec borrows `plan` until it is destroyed.
HEDDLE_CALL heddle_exec_create(const heddle_plan *plan, heddle_exec **out, heddle_error **err);

// What a user should be told, such as that a pair of GPUs failed its test and is not used; or NULL.
// It lives as long as the exec.
HEDDLE_API const char *heddle_exec_notice(const heddle_exec *exec);

// Gives an input or a state buffer a new value, whole, from host or GPU memory. Waits for the
// replays launched so far. Where the buffer is in place, or `data` is pinned, managed or a GPU's,
// it also waits for CUDA's default stream, as cudaMemcpy does.
HEDDLE_CALL heddle_write(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *data,
                         size_t bytes, heddle_error **err);

// Copies an output or a state buffer, whole, to host or GPU memory. It waits as heddle_write does.
// Before the first replay, an output has its initial value.
HEDDLE_CALL heddle_read(heddle_exec *exec, uint32_t slot, uint32_t buffer, void *data, size_t bytes,
                        heddle_error **err);

// Binds a buffer of a slot to the caller's memory, of at least the buffer's bytes, for the launches
// that follow; NULL and 0 unbind it. It never plans again. Replays that are already
// launched keep their memory, which must last until they finish.
//
// A buffer with HEDDLE_BUFFER_IN_PLACE is that memory, with the `alignment` of its info, and is
// never copied. State and shared inputs can be bound only so, and then for all slots at once.
//
// Any other input is copied before each replay's work, and any other output after it. Its memory
// may be pinned, pageable, managed, or that of the GPU that uses the buffer. The first such binding
// of a buffer in a slot may make streams and, for pageable memory, take as much pinned memory.
//
// A replay may use memory that an earlier one writes. Within a slot, memory that is written may
// overlap no other; heddle_launch refuses that, so two bindings can be swapped one at a time.
HEDDLE_CALL heddle_bind(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *memory,
                        size_t bytes, heddle_error **err);

// The same for a device's part of one of the options' `parted_buffers`.
HEDDLE_CALL heddle_bind_part(heddle_exec *exec, uint32_t slot, uint32_t buffer, uint32_t device,
                             const void *memory, size_t bytes, heddle_error **err);

// Sets a scalar for the launches that follow. Replays already launched keep their values.
HEDDLE_CALL heddle_set(heddle_exec *exec, uint32_t scalar, const void *value, size_t bytes,
                       heddle_error **err);

// An exec's replays are numbered from 1. Ticket 0 has always finished.
typedef uint64_t heddle_ticket;

// For heddle_launch: the replay is ordered with no stream of the caller's.
#define HEDDLE_NO_STREAM ((void *)-1)  // NOLINT(performance-no-int-to-ptr)

// Queues one replay, after those launched before it. It allocates nothing, unless a library call, a
// callback or a copy has to be captured for new memory in place. It blocks only while the devices'
// queues are full, or until the last condition that the host has to decide, as for an `if` that
// spans GPUs. *ticket, where not NULL, is that of the latest replay that was queued.
//
// The replay runs after the earlier work of `stream`, a cudaStream_t of the first device, and
// before its later work. NULL is CUDA's default stream, on each GPU that the exec uses; it costs
// nothing where the slot has no bound memory and the graph no external kernel. With
// HEDDLE_NO_STREAM, the caller sees to it that bound memory is ready, and replays in different
// slots can overlap.
//
// If `stream` is being captured, the replay joins that capture instead, with the scalars and
// bindings of now, and gets no ticket. The exec must outlive the caller's graph, whose launches the
// caller orders with the exec's other replays. After one has ended, any heddle_wait reports its
// faults. A replay that needs the host is HEDDLE_INVALID there.
HEDDLE_CALL heddle_launch(heddle_exec *exec, uint32_t slot, void *stream, heddle_ticket *ticket,
                          heddle_error **err);

// Gives the cudaGraph_t of such a capture, which the caller destroys with cudaGraphDestroy.
// HEDDLE_UNAVAILABLE for cpu devices.
HEDDLE_CALL heddle_exec_graph(heddle_exec *exec, uint32_t slot, void **graph, heddle_error **err);

#define HEDDLE_FOREVER UINT64_MAX

// Waits until that replay and all before it have finished. A `timeout_ns` of 0 polls.
// HEDDLE_TIMEOUT is an answer rather than a failure: it makes no error object.
HEDDLE_CALL heddle_wait(heddle_exec *exec, heddle_ticket ticket, uint64_t timeout_ns,
                        heddle_error **err);

// Is told the outcome that heddle_wait would give.
typedef void (*heddle_finish_function)(heddle_ticket ticket, heddle_status status, void *user);

// Has `function` called once, when that replay and all before it have finished or failed. The calls
// come in the order in which they were asked for, on one thread of the exec's own, and hold up no
// replay. They may call CUDA, and use the exec like any other thread, but not destroy it.
HEDDLE_CALL heddle_on_finish(heddle_exec *exec, heddle_ticket ticket,
                             heddle_finish_function function, void *user, heddle_error **err);

// For after a time-out: names the earliest replay that has not finished, and its segments and nodes
// that have not. The text is empty if all have. The caller frees *out with heddle_text_destroy.
HEDDLE_CALL heddle_exec_pending(heddle_exec *exec, char **out, heddle_error **err);

// Reads the counters, also of an exec that has failed.
HEDDLE_CALL heddle_exec_counters(const heddle_exec *exec, heddle_counters *counters,
                                 heddle_error **err);
// Starts the counters' latencies afresh.
HEDDLE_API void heddle_exec_reset_latencies(heddle_exec *exec);

// Waits for the replays launched so far, for their callbacks and for all that those launch in turn,
// and releases everything. If the latest wait that was no poll has timed out, cpu devices stop the
// kernels that they are interpreting, and their replays fail.
HEDDLE_API void heddle_exec_destroy(heddle_exec *exec);

// ---- Memory to bind, for programs that do not call CUDA. For cpu devices, it is all host memory.

// Takes memory on or near a device, aligned to HEDDLE_ALIGNMENT and not cleared. It needs the
// machine no longer afterwards.
HEDDLE_CALL heddle_memory_create(const heddle_machine *machine, uint32_t device,
                                 heddle_memory_kind kind, size_t bytes, heddle_memory **out,
                                 heddle_error **err);

// Its first byte.
HEDDLE_API void *heddle_memory_data(const heddle_memory *memory);

// No replay that uses it may be unfinished.
HEDDLE_API void heddle_memory_destroy(heddle_memory *memory);

#ifdef __cplusplus
}
#endif

#include "heddle/builder.h"
#include "heddle/cluster.h"
#include "heddle/external.h"
#include "heddle/files.h"
#include "heddle/ipc.h"
#include "heddle/stream.h"
#include "heddle/trace.h"

#endif  // HEDDLE_HEDDLE_H
