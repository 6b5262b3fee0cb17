// The header as it was released, without its comments.
#ifndef HEDDLE_HEDDLE_H
#define HEDDLE_HEDDLE_H
#ifndef HEDDLE_TYPES_H
#define HEDDLE_TYPES_H
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
#define HEDDLE_MAX_RANK 8
#define HEDDLE_MAX_SLOTS 16
#define HEDDLE_ALIGNMENT 256
typedef enum heddle_status {
  HEDDLE_OK = 0,
  HEDDLE_INVALID = 1,
  HEDDLE_UNAVAILABLE = 2,
  HEDDLE_NO_MEMORY = 3,
  HEDDLE_IO = 4,
  HEDDLE_TIMEOUT = 5,
  HEDDLE_DEVICE = 6,
  HEDDLE_FAULT = 7,
  HEDDLE_INTERNAL = 8
} heddle_status;
typedef enum heddle_type {
  HEDDLE_BOOL = 0,
  HEDDLE_I8 = 1,
  HEDDLE_I16 = 2,
  HEDDLE_I32 = 3,
  HEDDLE_I64 = 4,
  HEDDLE_U8 = 5,
  HEDDLE_U16 = 6,
  HEDDLE_U32 = 7,
  HEDDLE_U64 = 8,
  HEDDLE_F32 = 9,
  HEDDLE_F64 = 10,
  HEDDLE_F16 = 11,
  HEDDLE_BF16 = 12,
  HEDDLE_C64 = 13,
  HEDDLE_C128 = 14
} heddle_type;
typedef enum heddle_role {
  HEDDLE_INPUT = 0,
  HEDDLE_OUTPUT = 1,
  HEDDLE_STATE = 2,
  HEDDLE_TEMP = 3
} heddle_role;
typedef enum heddle_name_kind {
  HEDDLE_NAME_PARAM = 0,
  HEDDLE_NAME_SCALAR = 1,
  HEDDLE_NAME_BUFFER = 2
} heddle_name_kind;
typedef enum heddle_capture {
  HEDDLE_CAPTURE_DEVICE = 0,
  HEDDLE_CAPTURE_NONE = 1,
  HEDDLE_CAPTURE_WHOLE = 2
} heddle_capture;
typedef struct heddle_shape {
  uint32_t rank;
  int64_t extents[HEDDLE_MAX_RANK];
} heddle_shape;
typedef struct heddle_setting {
  const char *name;
  const char *value;
} heddle_setting;
typedef struct heddle_input_shape {
  const char *name;
  heddle_shape shape;
} heddle_input_shape;
typedef enum heddle_buffer_flag {
  HEDDLE_BUFFER_IN_PLACE = 1,
  HEDDLE_BUFFER_SHARED = 2,
  HEDDLE_BUFFER_UNALIGNED = 4
} heddle_buffer_flag;
typedef struct heddle_buffer_option {
  const char *name;
  uint32_t flags;
} heddle_buffer_option;
typedef struct heddle_parted_buffer {
  const char *name;
  uint32_t axis;
} heddle_parted_buffer;
typedef enum heddle_memory_kind {
  HEDDLE_MEMORY_PINNED = 0,
  HEDDLE_MEMORY_DEVICE = 1
} heddle_memory_kind;
typedef struct heddle_device_info {
  size_t size;
  const char *name;
  int ordinal;
  int numa;
  uint32_t sm_count;
  uint64_t memory_bytes;
  double speed;
} heddle_device_info;
typedef struct heddle_counters {
  size_t size;
  uint64_t launched;
  uint64_t finished;
  uint64_t timeouts;
  uint64_t bytes_in, bytes_out, bytes_staged;
  uint64_t latency_count;
  uint64_t latency_total_ns, latency_min_ns, latency_median_ns, latency_p99_ns, latency_max_ns;
} heddle_counters;
typedef struct heddle_buffer_info {
  size_t size;
  const char *name;
  heddle_role role;
  heddle_type type;
  heddle_shape shape;
  size_t bytes;
  int needs_value;
  size_t alignment;
  int is_device_memory;
} heddle_buffer_info;
typedef struct heddle_part_info {
  size_t size;
  uint32_t axis;
  int64_t first;
  heddle_shape shape;
  size_t bytes, alignment;
} heddle_part_info;
typedef struct heddle_scalar_info {
  size_t size;
  const char *name;
  heddle_type type;
  uint64_t init[2];
} heddle_scalar_info;
typedef struct heddle_view {
  heddle_type type;
  uint64_t count;
  heddle_shape shape;
  int64_t strides[HEDDLE_MAX_RANK];
} heddle_view;
typedef struct heddle_host_call {
  size_t size;
  void *const *args;
  uint32_t arg_count;
  uint32_t device;
  uint32_t grid[3];
  uint32_t block[3];
  void *user;
  void *const *symbols;
  uint32_t symbol_count;
  uint32_t shared_bytes;
  uint32_t cluster[3];
  const char *node;
  const heddle_view *views;
  int gpu;
  void *stream;
  void *state;
} heddle_host_call;
typedef int (*heddle_host_function)(const heddle_host_call *call);
typedef struct heddle_global {
  const void *function;
  void (*get_kernel)(void);
} heddle_global;
#ifdef __cplusplus
}
#endif
#endif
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
HEDDLE_API const char *heddle_version(void);
HEDDLE_API const char *heddle_type_name(heddle_type type);
HEDDLE_API size_t heddle_type_size(heddle_type type);
HEDDLE_API heddle_status heddle_error_status(const heddle_error *error);
HEDDLE_API const char *heddle_error_message(const heddle_error *error);
HEDDLE_API const char *heddle_error_file(const heddle_error *error);
HEDDLE_API uint32_t heddle_error_line(const heddle_error *error);
HEDDLE_API uint32_t heddle_error_column(const heddle_error *error);
HEDDLE_API const char *heddle_error_text(const heddle_error *error);
HEDDLE_API void heddle_error_destroy(heddle_error *error);
HEDDLE_CALL heddle_graph_load(const char *path, heddle_graph **out, heddle_error **err);
HEDDLE_CALL heddle_graph_parse(const char *text, size_t length, const char *path,
                               heddle_graph **out, heddle_error **err);
HEDDLE_API const char *heddle_graph_name(const heddle_graph *graph, heddle_name_kind kind,
                                         uint32_t index);
HEDDLE_API void heddle_graph_destroy(heddle_graph *graph);
HEDDLE_CALL heddle_machine_open(const char *devices, const char *topology, heddle_machine **out,
                                heddle_error **err);
HEDDLE_API uint32_t heddle_machine_device_count(const heddle_machine *machine);
HEDDLE_API const char *heddle_machine_backend(const heddle_machine *machine);
HEDDLE_API const char *heddle_machine_notice(const heddle_machine *machine);
HEDDLE_API void heddle_machine_wake(heddle_machine *machine);
HEDDLE_CALL heddle_machine_device(const heddle_machine *machine, uint32_t id,
                                  heddle_device_info *info, heddle_error **err);
HEDDLE_CALL heddle_machine_slice(const heddle_machine *machine, uint32_t first, uint32_t count,
                                 heddle_machine **out, heddle_error **err);
HEDDLE_CALL heddle_machine_select(const heddle_machine *machine, uint32_t device,
                                  heddle_machine **out, heddle_error **err);
HEDDLE_CALL heddle_machine_measure(heddle_machine *machine, heddle_error **err);
HEDDLE_CALL heddle_machine_render(const heddle_machine *machine, const char *format, char **out,
                                  heddle_error **err);
HEDDLE_API void heddle_machine_destroy(heddle_machine *machine);
typedef void (*heddle_notice_function)(const char *text, void *user);
typedef struct heddle_options {
  size_t size;
  const heddle_setting *settings;
  size_t setting_count;
  const heddle_input_shape *input_shapes;
  size_t input_shape_count;
  heddle_capture capture;
  int as_written;
  uint64_t stress_seed;
  heddle_notice_function notice;
  void *notice_user;
  const char *profile;
  uint32_t slot_count;
  const heddle_buffer_option *buffer_options;
  size_t buffer_option_count;
  uint64_t checked;
  const heddle_setting *files;
  size_t file_count;
  const heddle_parted_buffer *parted_buffers;
  size_t parted_buffer_count;
} heddle_options;
HEDDLE_CALL heddle_compile(const heddle_graph *graph, const heddle_machine *machine,
                           const heddle_options *options, heddle_plan **out, heddle_error **err);
HEDDLE_CALL heddle_check(const heddle_graph *graph, const char *devices, const char *topology,
                         const heddle_options *options, heddle_error **err);
HEDDLE_CALL heddle_dump(const heddle_graph *graph, const heddle_machine *machine,
                        const heddle_options *options, const char *pass, char **out,
                        heddle_error **err);
HEDDLE_CALL heddle_graph_buffer(const heddle_graph *graph, const heddle_machine *machine,
                                const heddle_options *options, const char *name,
                                heddle_buffer_info *info, heddle_error **err);
HEDDLE_CALL heddle_tune(const heddle_graph *graph, const heddle_machine *machine,
                        const heddle_options *options, char **out, heddle_error **err);
HEDDLE_API uint32_t heddle_plan_slot_count(const heddle_plan *plan);
HEDDLE_API uint32_t heddle_plan_buffer_count(const heddle_plan *plan);
HEDDLE_API uint32_t heddle_plan_scalar_count(const heddle_plan *plan);
HEDDLE_CALL heddle_plan_find_buffer(const heddle_plan *plan, const char *name, uint32_t *id,
                                    heddle_error **err);
HEDDLE_CALL heddle_plan_find_scalar(const heddle_plan *plan, const char *name, uint32_t *id,
                                    heddle_error **err);
HEDDLE_CALL heddle_plan_buffer(const heddle_plan *plan, uint32_t id, heddle_buffer_info *info,
                               heddle_error **err);
HEDDLE_CALL heddle_plan_scalar(const heddle_plan *plan, uint32_t id, heddle_scalar_info *info,
                               heddle_error **err);
HEDDLE_CALL heddle_plan_part(const heddle_plan *plan, uint32_t buffer, uint32_t device,
                             heddle_part_info *info, heddle_error **err);
HEDDLE_CALL heddle_plan_render(const heddle_plan *plan, const char *format, char **out,
                               heddle_error **err);
HEDDLE_CALL heddle_plan_overlay(const heddle_plan *plan, const char *trace, char **out,
                                heddle_error **err);
HEDDLE_API void heddle_text_destroy(char *text);
HEDDLE_API void heddle_plan_destroy(heddle_plan *plan);
HEDDLE_CALL heddle_exec_create(const heddle_plan *plan, heddle_exec **out, heddle_error **err);
HEDDLE_API const char *heddle_exec_notice(const heddle_exec *exec);
HEDDLE_CALL heddle_write(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *data,
                         size_t bytes, heddle_error **err);
HEDDLE_CALL heddle_read(heddle_exec *exec, uint32_t slot, uint32_t buffer, void *data, size_t bytes,
                        heddle_error **err);
HEDDLE_CALL heddle_bind(heddle_exec *exec, uint32_t slot, uint32_t buffer, const void *memory,
                        size_t bytes, heddle_error **err);
HEDDLE_CALL heddle_bind_part(heddle_exec *exec, uint32_t slot, uint32_t buffer, uint32_t device,
                             const void *memory, size_t bytes, heddle_error **err);
HEDDLE_CALL heddle_set(heddle_exec *exec, uint32_t scalar, const void *value, size_t bytes,
                       heddle_error **err);
typedef uint64_t heddle_ticket;
#define HEDDLE_NO_STREAM ((void *)-1)  // NOLINT(performance-no-int-to-ptr)
HEDDLE_CALL heddle_launch(heddle_exec *exec, uint32_t slot, void *stream, heddle_ticket *ticket,
                          heddle_error **err);
HEDDLE_CALL heddle_exec_graph(heddle_exec *exec, uint32_t slot, void **graph, heddle_error **err);
#define HEDDLE_FOREVER UINT64_MAX
HEDDLE_CALL heddle_wait(heddle_exec *exec, heddle_ticket ticket, uint64_t timeout_ns,
                        heddle_error **err);
typedef void (*heddle_finish_function)(heddle_ticket ticket, heddle_status status, void *user);
HEDDLE_CALL heddle_on_finish(heddle_exec *exec, heddle_ticket ticket,
                             heddle_finish_function function, void *user, heddle_error **err);
HEDDLE_CALL heddle_exec_pending(heddle_exec *exec, char **out, heddle_error **err);
HEDDLE_CALL heddle_exec_counters(const heddle_exec *exec, heddle_counters *counters,
                                 heddle_error **err);
HEDDLE_API void heddle_exec_reset_latencies(heddle_exec *exec);
HEDDLE_API void heddle_exec_destroy(heddle_exec *exec);
HEDDLE_CALL heddle_memory_create(const heddle_machine *machine, uint32_t device,
                                 heddle_memory_kind kind, size_t bytes, heddle_memory **out,
                                 heddle_error **err);
HEDDLE_API void *heddle_memory_data(const heddle_memory *memory);
HEDDLE_API void heddle_memory_destroy(heddle_memory *memory);
#ifdef __cplusplus
}
#endif
#ifndef HEDDLE_BUILDER_H
#define HEDDLE_BUILDER_H
#ifdef __cplusplus
extern "C" {
#endif
#if defined(__GNUC__)
#define HEDDLE_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define HEDDLE_PRINTF(format_at)
#endif
typedef struct heddle_builder heddle_builder;
typedef uint32_t heddle_item;
#define HEDDLE_TOP 0U
HEDDLE_CALL heddle_builder_create(const char *path, heddle_builder **out, heddle_error **err);
HEDDLE_CALL heddle_builder_finish(const heddle_builder *builder, heddle_graph **out,
                                  heddle_error **err);
HEDDLE_API const char *heddle_builder_format(heddle_builder *builder, const char *format, ...)
    HEDDLE_PRINTF(2);
HEDDLE_API void heddle_builder_destroy(heddle_builder *builder);
HEDDLE_API void heddle_build_param(heddle_builder *builder, const char *name, const char *value);
HEDDLE_API heddle_item heddle_build_scalar(heddle_builder *builder, const char *name,
                                           const char *type);
HEDDLE_API heddle_item heddle_build_buffer(heddle_builder *builder, heddle_role role,
                                           const char *name, const char *type);
HEDDLE_API heddle_item heddle_build_kernel(heddle_builder *builder, const char *name,
                                           const char *args);
HEDDLE_API heddle_item heddle_build_graph(heddle_builder *builder, const char *name,
                                          const char *args);
HEDDLE_API heddle_item heddle_build_launch(heddle_builder *builder, heddle_item block,
                                           const char *kernel, const char *args);
HEDDLE_API heddle_item heddle_build_call(heddle_builder *builder, heddle_item block,
                                         const char *graph, const char *args);
HEDDLE_API heddle_item heddle_build_copy(heddle_builder *builder, heddle_item block,
                                         const char *from, const char *to);
HEDDLE_API heddle_item heddle_build_map(heddle_builder *builder, heddle_item block,
                                        const char *line);
HEDDLE_API heddle_item heddle_build_reduce(heddle_builder *builder, heddle_item block,
                                           const char *line);
HEDDLE_API heddle_item heddle_build_gemm(heddle_builder *builder, heddle_item block, const char *a,
                                         const char *b, const char *c);
HEDDLE_API heddle_item heddle_build_fft(heddle_builder *builder, heddle_item block,
                                        const char *from, const char *to);
HEDDLE_API heddle_item heddle_build_for(heddle_builder *builder, heddle_item block,
                                        const char *loop);
HEDDLE_API heddle_item heddle_build_repeat(heddle_builder *builder, heddle_item block,
                                           const char *count);
HEDDLE_API heddle_item heddle_build_while(heddle_builder *builder, heddle_item block,
                                          const char *condition, const char *max);
HEDDLE_API heddle_item heddle_build_if(heddle_builder *builder, heddle_item block,
                                       const char *condition);
HEDDLE_API heddle_item heddle_build_else(heddle_builder *builder, heddle_item if_node);
HEDDLE_API void heddle_build_set(heddle_builder *builder, heddle_item item, const char *key,
                                 const char *value);
HEDDLE_API void heddle_build_list(heddle_builder *builder, heddle_item item, const char *key,
                                  const char *values);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_CLUSTER_H
#define HEDDLE_CLUSTER_H
#ifdef __cplusplus
extern "C" {
#endif
typedef struct heddle_request {
  uint64_t words[2];
} heddle_request;
typedef struct heddle_transport {
  size_t size;
  uint32_t rank, rank_count;
  void *user;
  int (*gather_all)(void *user, const void *own, void *all, size_t bytes);
  int (*send)(void *user, uint32_t peer, uint32_t tag, const void *data, size_t bytes,
              heddle_request *request);
  int (*receive)(void *user, uint32_t peer, uint32_t tag, void *data, size_t bytes,
                 heddle_request *request);
  int (*test)(void *user, heddle_request *request, int *is_done);
  int (*probe)(void *user, uint32_t tag, int *is_waiting, uint32_t *peer);
  void (*release)(void *user);
} heddle_transport;
typedef enum heddle_messaging {
  HEDDLE_MESSAGING_AUTO = 0,
  HEDDLE_MESSAGING_TRANSPORT = 1,
  HEDDLE_MESSAGING_NCCL = 2
} heddle_messaging;
HEDDLE_CALL heddle_machine_join(const heddle_machine *own, const heddle_transport *transport,
                                const char *topology, heddle_messaging messaging,
                                heddle_machine **out, heddle_error **err);
typedef struct heddle_region {
  int64_t first[HEDDLE_MAX_RANK], end[HEDDLE_MAX_RANK];
} heddle_region;
HEDDLE_API size_t heddle_plan_regions(const heddle_plan *plan, uint32_t buffer, heddle_role way,
                                      heddle_region *regions, size_t room);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_EXTERNAL_H
#define HEDDLE_EXTERNAL_H
#ifdef __cplusplus
extern "C" {
#endif
#ifdef __cplusplus
#define HEDDLE_MAKE_GLOBAL_(...) (heddle_global{__VA_ARGS__})
#else
#define HEDDLE_MAKE_GLOBAL_(...) ((heddle_global){__VA_ARGS__})
#endif
#define HEDDLE_GLOBAL(...)                         \
  HEDDLE_MAKE_GLOBAL_((const void *)(__VA_ARGS__), \
                      (void (*)(void))(cudaError_t(*)(cudaKernel_t *, const void *))cudaGetKernel)
#define HEDDLE_KERNEL_HANDLE(kernel) HEDDLE_MAKE_GLOBAL_((const void *)(kernel), NULL)
typedef struct heddle_external_kernel {
  size_t size;
  const char *name;
  heddle_host_function host;
  void *user;
  heddle_global global;
  heddle_host_function enqueue;
  int is_uncaptured;
  int (*setup)(const heddle_host_call *call, void **state);
  void (*teardown)(void *state, void *user);
  void *graph;
  void *const *graph_memory;
  size_t graph_memory_count;
} heddle_external_kernel;
HEDDLE_CALL heddle_graph_register(heddle_graph *graph, const heddle_external_kernel *kernel,
                                  heddle_error **err);
typedef struct heddle_plugin {
  size_t size;
  void (*offer)(struct heddle_plugin *plugin, const heddle_external_kernel *kernel);
} heddle_plugin;
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared.
#ifdef __cplusplus
#define HEDDLE_PLUGIN(name) extern "C" HEDDLE_API int heddle_plugin_main(heddle_plugin *name)
#else
#define HEDDLE_PLUGIN(name) HEDDLE_API int heddle_plugin_main(heddle_plugin *name)
#endif
// NOLINTEND(bugprone-macro-parentheses)
HEDDLE_CALL heddle_graph_load_plugin(heddle_graph *graph, const char *path, heddle_error **err);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_FILES_H
#define HEDDLE_FILES_H
#ifdef __cplusplus
extern "C" {
#endif
typedef struct heddle_array heddle_array;
HEDDLE_API const char *heddle_array_name(const char *path);
HEDDLE_CALL heddle_array_load(const char *path, heddle_array **out, heddle_error **err);
HEDDLE_API const heddle_shape *heddle_array_shape(const heddle_array *array);
HEDDLE_CALL heddle_array_convert(const heddle_array *array, const heddle_buffer_info *buffer,
                                 void *data, size_t *changed, heddle_error **err);
HEDDLE_API void heddle_array_destroy(heddle_array *array);
HEDDLE_CALL heddle_write_file(heddle_exec *exec, uint32_t slot, uint32_t buffer, const char *path,
                              size_t *changed, heddle_error **err);
#define HEDDLE_FORMAT_BYTES 4096
HEDDLE_CALL heddle_array_check_raw(const char *path, heddle_type type, const void *first,
                                   size_t bytes, heddle_error **err);
#define HEDDLE_MAX_HEADER_BYTES 320
HEDDLE_CALL heddle_array_header(const char *path, const heddle_buffer_info *buffer,
                                const uint64_t *count, void *header, size_t *bytes,
                                heddle_error **err);
HEDDLE_CALL heddle_array_save(const char *path, const heddle_buffer_info *buffer, const void *data,
                              heddle_error **err);
HEDDLE_CALL heddle_file_save(const char *path, const void *data, size_t bytes, heddle_error **err);
HEDDLE_CALL heddle_array_check_save(const char *path, const heddle_buffer_info *buffer,
                                    heddle_error **err);
typedef struct heddle_output heddle_output;
HEDDLE_CALL heddle_output_create(const char *path, heddle_output **out, heddle_error **err);
HEDDLE_API const char *heddle_output_target(const heddle_output *output);
HEDDLE_CALL heddle_output_write(heddle_output *output, const void *data, size_t bytes,
                                heddle_error **err);
HEDDLE_CALL heddle_output_write_array(heddle_output *output, const heddle_buffer_info *buffer,
                                      const void *data, heddle_error **err);
typedef struct heddle_named_array {
  const char *name;
  const heddle_buffer_info *buffer;
  const void *data;
} heddle_named_array;
HEDDLE_CALL heddle_output_write_arrays(heddle_output *output, const heddle_named_array *arrays,
                                       size_t count, heddle_error **err);
HEDDLE_CALL heddle_output_open(heddle_output *output, const char *part, int *fd,
                               heddle_error **err);
HEDDLE_CALL heddle_output_commit(heddle_output *output, const char *part, heddle_error **err);
HEDDLE_API void heddle_output_destroy(heddle_output *output);
typedef enum heddle_overlap {
  HEDDLE_APART = 0,
  HEDDLE_SAME_NAME = 1,
  HEDDLE_SAME_FILE = 2
} heddle_overlap;
HEDDLE_API heddle_overlap heddle_path_overlap(const char *a, const char *b);
typedef struct heddle_reader heddle_reader;
HEDDLE_CALL heddle_reader_open(const char *path, heddle_reader **out, heddle_error **err);
HEDDLE_API const heddle_shape *heddle_reader_shape(const heddle_reader *reader);
HEDDLE_CALL heddle_reader_count(heddle_reader *reader, const heddle_buffer_info *buffer,
                                uint64_t *count, heddle_error **err);
HEDDLE_CALL heddle_reader_read(heddle_reader *reader, const heddle_buffer_info *buffer,
                               uint64_t index, void *data, size_t *changed, heddle_error **err);
HEDDLE_API void heddle_reader_destroy(heddle_reader *reader);
typedef enum heddle_file_kind {
  HEDDLE_FILE_GRAPH = 0,
  HEDDLE_FILE_ARRAY = 1,
  HEDDLE_FILE_CODE = 2
} heddle_file_kind;
typedef struct heddle_file_info {
  size_t size;
  const char *path;
  heddle_file_kind kind;
  const char *buffer;
  const char *array;
} heddle_file_info;
HEDDLE_API uint32_t heddle_plan_file_count(const heddle_plan *plan);
HEDDLE_CALL heddle_plan_file(const heddle_plan *plan, uint32_t id, heddle_file_info *info,
                             heddle_error **err);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_IPC_H
#define HEDDLE_IPC_H
#ifdef __cplusplus
extern "C" {
#endif
typedef struct heddle_event heddle_event;
typedef struct heddle_ipc_handle {
  unsigned char cuda[64];
  uint64_t bytes;
} heddle_ipc_handle;
HEDDLE_CALL heddle_memory_create_shared(const heddle_machine *machine, uint32_t device,
                                        size_t bytes, heddle_ipc_handle *handle,
                                        heddle_memory **out, heddle_error **err);
HEDDLE_CALL heddle_memory_import(const heddle_machine *machine, uint32_t device,
                                 const heddle_ipc_handle *handle, heddle_memory **out,
                                 heddle_error **err);
HEDDLE_CALL heddle_event_create(const heddle_machine *machine, uint32_t device,
                                heddle_ipc_handle *handle, heddle_event **out, heddle_error **err);
HEDDLE_CALL heddle_event_import(const heddle_machine *machine, uint32_t device,
                                const heddle_ipc_handle *handle, heddle_event **out,
                                heddle_error **err);
HEDDLE_CALL heddle_event_record(heddle_event *event, void *stream, heddle_error **err);
HEDDLE_CALL heddle_event_wait(heddle_event *event, void *stream, heddle_error **err);
HEDDLE_API void heddle_event_destroy(heddle_event *event);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_STREAM_H
#define HEDDLE_STREAM_H
#ifdef __cplusplus
extern "C" {
#endif
typedef struct heddle_stream heddle_stream;
typedef enum heddle_stream_mode {
  HEDDLE_STREAM_AUTO = 0,
  HEDDLE_STREAM_REPLICATE = 1,
  HEDDLE_STREAM_SPREAD = 2
} heddle_stream_mode;
typedef struct heddle_stream_options {
  size_t size;
  uint32_t depth;
  heddle_stream_mode mode;
  const char *const *carried;
  size_t carried_count;
  uint32_t backlog;
} heddle_stream_options;
HEDDLE_CALL heddle_stream_create(const heddle_graph *graph, const heddle_machine *machine,
                                 const heddle_options *options,
                                 const heddle_stream_options *stream_options, heddle_stream **out,
                                 heddle_error **err);
HEDDLE_API const heddle_plan *heddle_stream_plan(const heddle_stream *stream);
HEDDLE_API void heddle_stream_destroy(heddle_stream *stream);
HEDDLE_CALL heddle_stream_write(heddle_stream *stream, uint32_t buffer, const void *data,
                                size_t bytes, heddle_error **err);
HEDDLE_CALL heddle_stream_read(heddle_stream *stream, uint32_t buffer, void *data, size_t bytes,
                               heddle_error **err);
HEDDLE_CALL heddle_stream_set(heddle_stream *stream, uint32_t scalar, const void *value,
                              size_t bytes, heddle_error **err);
#define HEDDLE_ALL_DEVICES UINT32_MAX
typedef struct heddle_stream_item {
  size_t size;
  uint64_t index;
  uint32_t device;
  void *const *data;
  uint64_t latency_ns;
} heddle_stream_item;
HEDDLE_CALL heddle_stream_limit(heddle_stream *stream, uint64_t count, heddle_error **err);
typedef enum heddle_stream_event {
  HEDDLE_STREAM_ROOM = 1,
  HEDDLE_STREAM_RESULT = 2,
  HEDDLE_STREAM_ANY = 3,
  HEDDLE_STREAM_ENDED = 4
} heddle_stream_event;
HEDDLE_CALL heddle_stream_poll(heddle_stream *stream, uint32_t wanted, uint64_t timeout_ns,
                               uint32_t *ready, heddle_error **err);
HEDDLE_CALL heddle_stream_acquire(heddle_stream *stream, uint64_t timeout_ns,
                                  heddle_stream_item *item, heddle_error **err);
HEDDLE_CALL heddle_stream_submit(heddle_stream *stream, heddle_error **err);
HEDDLE_CALL heddle_stream_collect(heddle_stream *stream, uint64_t timeout_ns,
                                  heddle_stream_item *item, heddle_error **err);
typedef struct heddle_stream_info {
  size_t size;
  heddle_stream_mode mode;
  const char *reason;
  uint32_t depth, device_count;
  const char *hidden_state;
  uint64_t fingerprint;
  uint64_t submitted, collected;
  uint64_t pinned_bytes;
} heddle_stream_info;
HEDDLE_CALL heddle_stream_describe(heddle_stream *stream, heddle_stream_info *info,
                                   heddle_error **err);
typedef struct heddle_stream_share {
  size_t size;
  uint64_t items;
  double share;
} heddle_stream_share;
HEDDLE_CALL heddle_stream_device(heddle_stream *stream, uint32_t device, heddle_stream_share *share,
                                 heddle_error **err);
#ifdef __cplusplus
}
#endif
#endif
#ifndef HEDDLE_TRACE_H
#define HEDDLE_TRACE_H
#ifdef __cplusplus
extern "C" {
#endif
#define HEDDLE_MAX_TRACE_SLICES 10000000
typedef struct heddle_trace_options {
  size_t size;
  uint32_t replay_count;
  uint32_t slice_limit;
} heddle_trace_options;
HEDDLE_CALL heddle_exec_create_traced(const heddle_plan *plan, const heddle_trace_options *options,
                                      heddle_exec **out, heddle_error **err);
HEDDLE_CALL heddle_exec_trace(heddle_exec *exec, char **out, uint64_t *left_out,
                              heddle_error **err);
#ifdef __cplusplus
}
#endif
#endif
#endif
