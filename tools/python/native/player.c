// A Player owns an exec, launches its replays, and holds their arrays until they have finished.
//
// Asking the GPU what has finished costs as much as the rest of a call. So a loop over the same
// arrays never asks, and any other asks once for several replays, unless their arrays are large.
#include "tools/python/native/native.h"
// Python.h must come first.
#include <pthread.h>

enum {
  POLL_COUNT = 16,        // Ask once so many replays, or
  POLL_BYTES = 16 << 20,  // so much memory, could be let go.
  MOST_COUNT = 256,       // Beyond either of these, wait.
  MOST_BYTES = 256 << 20,
  BUSY_COUNT = 2,  // The replays that may be in flight in any case, to keep the GPU busy.
  SIGNAL_PERIOD_NS = 50 * 1000 * 1000
};

typedef struct {
  PyObject *tensors;     // A list.
  heddle_ticket ticket;  // Of the last replay that uses them.
  size_t bytes;          // Of those that the next replay does not use.
} hold;

typedef struct {
  const char *data;
  size_t bytes;
} binding;

typedef struct {
  PyObject base;
  heddle_exec *exec;
  PyObject *plan, *take_error;
  binding *bindings;  // By buffer: the GPU memory that is bound to it, or zeros.
  uint32_t buffer_count;
  heddle_ticket latest;
  bool is_interrupted;  // A signal ended the last wait, and nothing was launched since.
  bool has_raised_fault;
  hold holds[MOST_COUNT];  // A ring, from the oldest.
  uint32_t first, count;
  size_t held_bytes;
} player;

static bool is_fault(heddle_status status) {
  return status == HEDDLE_FAULT || status == HEDDLE_DEVICE;
}

static bool fail(player *self, heddle_error *err) {
  self->has_raised_fault |= is_fault(heddle_error_status(err));
  PyObject *error = PyObject_CallFunction(self->take_error, "N", PyLong_FromVoidPtr(err));
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return false;
}

// ---- Holding arrays

static hold *hold_at(player *self, uint32_t index) {
  return &self->holds[(self->first + index) % MOST_COUNT];
}

static void release_through(player *self, heddle_ticket ticket) {
  while (self->count && hold_at(self, 0)->ticket <= ticket) {
    hold oldest = *hold_at(self, 0);
    self->first = (self->first + 1) % MOST_COUNT;
    self->count--;
    self->held_bytes -= oldest.bytes;
    Py_DECREF(oldest.tensors);
  }
}

static const hd_tensor *tensor_at(PyObject *list, Py_ssize_t index) {
  return (const hd_tensor *)PyList_GetItem(list, index);
}

// The bytes of the tensors in `before` that `now` does not have in the same place.
static size_t bytes_replaced(PyObject *before, PyObject *now) {
  size_t bytes = 0;
  for (Py_ssize_t i = 0, count = PyList_Size(now); i < PyList_Size(before); i++) {
    const hd_tensor *old = tensor_at(before, i), *next = i < count ? tensor_at(now, i) : NULL;
    if (!next || next->data != old->data || next->bytes != old->bytes) bytes += old->bytes;
  }
  return bytes;
}

static void hold_for_latest(player *self, PyObject *tensors) {
  PyObject *replaced = NULL;
  if (self->count) {
    hold *last = hold_at(self, self->count - 1);
    last->bytes = bytes_replaced(last->tensors, tensors);
    self->held_bytes += last->bytes;
    if (!last->bytes) replaced = last->tensors, self->count--;
  }
  *hold_at(self, self->count++) = (hold){Py_NewRef(tensors), self->latest, 0};
  Py_XDECREF(replaced);
}

static bool wait_for(player *self, heddle_ticket ticket) {
  for (;;) {
    heddle_error *err;
    PyThreadState *thread = PyEval_SaveThread();
    heddle_status status = heddle_wait(self->exec, ticket, SIGNAL_PERIOD_NS, &err);
    PyEval_RestoreThread(thread);
    self->is_interrupted = status == HEDDLE_TIMEOUT && PyErr_CheckSignals() < 0;
    if (self->is_interrupted) return false;
    if (status == HEDDLE_OK) break;
    if (status != HEDDLE_TIMEOUT) return fail(self, err);
  }
  release_through(self, ticket);
  return true;
}

// Where the GPU keeps up, the first question finds all but the latest few finished.
static bool poll_holds(player *self) {
  for (uint32_t count = self->count - 1; count; count /= 2) {
    heddle_error *err;
    heddle_ticket ticket = hold_at(self, count - 1 - count / 4)->ticket;
    heddle_status status = heddle_wait(self->exec, ticket, 0, &err);
    if (status == HEDDLE_TIMEOUT) continue;
    if (status != HEDDLE_OK) return fail(self, err);
    release_through(self, ticket);
    break;
  }
  return true;
}

static bool trim_holds(player *self) {
  if ((self->count % POLL_COUNT == 0 || self->held_bytes >= POLL_BYTES) && !poll_holds(self))
    return false;
  while (self->count > BUSY_COUNT &&
         (self->count >= MOST_COUNT - 1 || self->held_bytes > MOST_BYTES))
    if (!wait_for(self, hold_at(self, 0)->ticket)) return false;
  return true;
}

// ---- Launching

// Host memory at one address may be pinned one time and pageable the next, so it is always bound.
static bool bind_tensor(player *self, PyObject *id, PyObject *object) {
  size_t buffer = PyLong_AsSize_t(id);
  if (buffer >= self->buffer_count || !Py_IS_TYPE(object, hd_tensor_type))
    return PyErr_Format(PyExc_TypeError, "expected a buffer's id and a Tensor");
  const hd_tensor *tensor = (const hd_tensor *)object;
  bool is_gpus = tensor->layout.gpu != HD_ON_HOST && !tensor->layout.is_managed;
  binding *bound = &self->bindings[buffer];
  if (is_gpus && tensor->data && bound->data == tensor->data && bound->bytes == tensor->bytes)
    return true;
  heddle_error *err;
  if (heddle_bind(self->exec, 0, (uint32_t)buffer, tensor->data, tensor->bytes, &err) != HEDDLE_OK)
    return fail(self, err);
  *bound = is_gpus ? (binding){tensor->data, tensor->bytes} : (binding){0};
  return true;
}

// The ids of `tensors` start at `first`.
static bool bind_all(player *self, PyObject *ids, Py_ssize_t first, PyObject *tensors) {
  Py_ssize_t count = PyList_Size(tensors);
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *id = PyTuple_GetItem(ids, first + i);
    if (!id || !bind_tensor(self, id, PyList_GetItem(tensors, i))) return false;
  }
  return count >= 0;
}

static bool set_scalars(player *self, PyObject *values) {
  Py_ssize_t count = PyList_Size(values), bytes;
  for (Py_ssize_t id = 0; id < count; id++) {
    char *value;
    heddle_error *err;
    if (PyBytes_AsStringAndSize(PyList_GetItem(values, id), &value, &bytes) < 0) return false;
    if (heddle_set(self->exec, (uint32_t)id, value, (size_t)bytes, &err) != HEDDLE_OK)
      return fail(self, err);
  }
  return count >= 0;
}

static bool is_open(const player *self) {
  return self->exec || PyErr_Format(PyExc_ValueError, "the exec has been destroyed");
}

static PyObject *launch(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  player *self = (player *)object;
  if (count != 5) return PyErr_Format(PyExc_TypeError, "launch takes 5 arguments");
  PyObject *ids = args[0], *held = args[1], *unheld = args[2], *scalars = args[3];
  void *stream = PyLong_AsVoidPtr(args[4]);
  if (PyErr_Occurred() || !is_open(self)) return NULL;
  // Only waits that were interrupted can leave the ring full.
  if (self->count == MOST_COUNT && !trim_holds(self)) return NULL;
  if (!bind_all(self, ids, 0, held) || !bind_all(self, ids, PyList_Size(held), unheld) ||
      !set_scalars(self, scalars))
    return NULL;

  heddle_error *err;
  heddle_ticket ticket = 0;
  PyThreadState *thread = PyEval_SaveThread();
  heddle_status status = heddle_launch(self->exec, 0, stream, &ticket, &err);
  PyEval_RestoreThread(thread);
  if (status != HEDDLE_OK) return fail(self, err), NULL;
  if (ticket <= self->latest) Py_RETURN_FALSE;
  self->latest = ticket;
  self->is_interrupted = false;
  hold_for_latest(self, held);
  return trim_holds(self) ? Py_NewRef(Py_True) : NULL;
}

static PyObject *wait_for_all(PyObject *object, PyObject *unused) {
  (void)unused;
  player *self = (player *)object;
  return is_open(self) && wait_for(self, self->latest) ? Py_NewRef(Py_None) : NULL;
}

static bool may_hold_fault(const player *self) { return self->exec && !self->has_raised_fault; }

static PyObject *drain(PyObject *object, PyObject *unused) {
  return may_hold_fault((player *)object) ? wait_for_all(object, unused) : Py_NewRef(Py_None);
}

static PyObject *is_interrupted(PyObject *object, PyObject *unused) {
  (void)unused;
  return PyBool_FromLong(((player *)object)->is_interrupted);
}

// ---- The object

static PyObject *close_exec(PyObject *object, PyObject *unused) {
  (void)unused;
  player *self = (player *)object;
  heddle_exec *exec = self->exec;
  self->exec = NULL;
  PyThreadState *thread = PyEval_SaveThread();
  heddle_exec_destroy(exec);
  PyEval_RestoreThread(thread);
  release_through(self, self->latest);
  Py_RETURN_NONE;
}

static void *destroy_exec(void *exec) {
  heddle_exec_destroy(exec);
  return NULL;
}

// A replay that the user has interrupted may never end, and must not keep Python from exiting.
static bool abandon(const player *self) {
  pthread_t thread;
  if (!self->is_interrupted || heddle_wait(self->exec, self->latest, 0, NULL) != HEDDLE_TIMEOUT ||
      pthread_create(&thread, NULL, destroy_exec, self->exec) != 0)
    return false;
  pthread_detach(thread);
  return true;
}

// There is no caller left to raise it to.
static void report_last_fault(player *self) {
  heddle_error *err = NULL;
  PyThreadState *thread = PyEval_SaveThread();
  heddle_status status =
      heddle_wait(self->exec, self->latest, self->is_interrupted ? 0 : HEDDLE_FOREVER, &err);
  PyEval_RestoreThread(thread);
  if (!is_fault(status)) {
    heddle_error_destroy(err);
    return;
  }
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  fail(self, err);
  PyErr_WriteUnraisable(NULL);
  PyErr_Restore(type, value, traceback);
}

static void destroy(PyObject *object) {
  player *self = (player *)object;
  if (may_hold_fault(self)) report_last_fault(self);
  if (abandon(self)) return;  // All that the replay uses is leaked.
  Py_DECREF(close_exec(object, NULL));
  Py_XDECREF(self->plan);
  Py_XDECREF(self->take_error);
  PyMem_Free(self->bindings);
  hd_free_object(object);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  (void)keywords;
  PyObject *address, *plan, *take_error;
  uint32_t buffer_count;
  if (!PyArg_ParseTuple(args, "OIOO", &address, &buffer_count, &plan, &take_error)) return NULL;
  player *self = (player *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->exec = PyLong_AsVoidPtr(address);
  self->plan = Py_NewRef(plan);
  self->take_error = Py_NewRef(take_error);
  self->buffer_count = buffer_count;
  self->bindings = PyMem_Calloc(buffer_count, sizeof(binding));
  if (!self->bindings) PyErr_NoMemory();
  if (PyErr_Occurred()) Py_CLEAR(self);
  return (PyObject *)self;
}

static PyMethodDef methods[] = {
    {"launch", HD_FASTCALL(launch), NULL},    {"wait", wait_for_all, METH_NOARGS, NULL},
    {"drain", drain, METH_NOARGS, NULL},      {"is_interrupted", is_interrupted, METH_NOARGS, NULL},
    {"close", close_exec, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec hd_player_spec = {.name = "heddle._native.Player",
                              .basicsize = sizeof(player),
                              .flags = Py_TPFLAGS_DEFAULT,
                              .slots = slots};
