// clprim: deep-learning primitives and ONNX inference for any OpenCL 1.2 device. docs/c.md is the guide.
//
// - A function that can fail returns a clprim_status, and clprim_error_message then names the cause. A handle that it
//   was to make is set to NULL.
// - A null pointer is CLPRIM_INVALID, unless a function says otherwise or its count is 0. Any other must be valid.
// - Each handle is freed once, in any order: a tensor, plan or session keeps its device alive. Freeing NULL does nothing.
// - Handles may be shared among threads. Text is UTF-8.
// - Work is queued in order and does not wait. Reading or writing a tensor, or clprim_device_synchronize, does.
//
// Generated from bindings/c/src by `make c-header`.

#ifndef CLPRIM_H
#define CLPRIM_H

#include <stddef.h>
#include <stdint.h>

// A size that the run chooses, or a rank that a model does not declare.
#define CLPRIM_ANY SIZE_MAX

// A session's flag: products, convolutions and their weights are in f16. Inputs and outputs keep their dtypes.
#define CLPRIM_SESSION_F16 1

// An OpenCL device, with its queue, its memory and its tuned profile.
typedef struct clprim_device clprim_device;

// One operation, compiled for its shapes and options.
typedef struct clprim_plan clprim_plan;

// An ONNX model on a device.
typedef struct clprim_session clprim_session;

// Elements in a device's memory. `const` is about the handle: a run may write a const tensor's elements.
typedef struct clprim_tensor clprim_tensor;

// CLPRIM_OK, or the kind of failure. Later versions may add kinds.
typedef int32_t clprim_status;

// The type of a tensor's elements. Later versions may add types.
typedef int32_t clprim_dtype;

// How a tensor lies in memory. In one that clprim fills, the arrays last as long as the handle that it describes.
typedef struct clprim_spec {
  clprim_dtype dtype;
  // At most 64.
  size_t rank;
  const size_t *shape;
  // In elements. NULL means dense and row-major.
  const size_t *strides;
} clprim_spec;

// An operand of a plan, or an input of a session.
typedef struct clprim_named_tensor {
  const char *name;
  const struct clprim_tensor *tensor;
} clprim_named_tensor;

// A value for one run. Seeds, steps and other whole numbers go in `integer`, and the rest in `real`. The other is 0.
typedef struct clprim_scalar {
  const char *name;
  double real;
  uint64_t integer;
} clprim_scalar;

#define CLPRIM_F32 1

#define CLPRIM_F16 2

#define CLPRIM_BF16 3

#define CLPRIM_F64 4

#define CLPRIM_COMPLEX_F32 5

#define CLPRIM_COMPLEX_F64 6

// One byte; zero is false.
#define CLPRIM_BOOL 7

#define CLPRIM_U8 8

#define CLPRIM_I8 9

#define CLPRIM_I32 10

#define CLPRIM_I64 11

#define CLPRIM_OK 0

// An argument, problem or file is not valid. Nothing was written.
#define CLPRIM_INVALID 1

// The request is valid, but clprim or this device cannot run it.
#define CLPRIM_UNSUPPORTED 2

// There is no OpenCL library, driver or device.
#define CLPRIM_NO_DEVICE 3

// The device has too little memory. It stays usable.
#define CLPRIM_OUT_OF_MEMORY 4

// Queued work met a bad value, such as an index out of range. The next wait reports it.
#define CLPRIM_FAULT 5

// The driver failed, and every later call on the device fails too: open a new one.
#define CLPRIM_DEVICE_LOST 6

// An OpenCL call failed, or a kernel did not compile.
#define CLPRIM_DRIVER 7

// A file could not be read or written.
#define CLPRIM_IO 8

// A defect in clprim.
#define CLPRIM_INTERNAL 9

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *clprim_version(void);

// The number of devices. Each is opened by its index as text, from "0".
clprim_status clprim_device_count(size_t *count);

// Opens the device that `selector` names: an index, "gpu", "cpu" or part of a name. "" means CLPRIM_DEVICE, or else
// the best one. The other CLPRIM_ variables apply too.
clprim_status clprim_device_open(const char *selector, struct clprim_device **result);

// Makes a device that works on your cl_context and in-order cl_command_queue. It retains both, so release yours as usual.
clprim_status clprim_device_adopt(void *context,
                                  void *queue,
                                  struct clprim_device **result);

// The device's name, which lasts as long as this handle.
clprim_status clprim_device_name(const struct clprim_device *device, const char **name);

// The device's cl_context and cl_command_queue, not retained for you. Work on that queue runs in order with clprim's.
clprim_status clprim_device_queue(const struct clprim_device *device, void **context, void **queue);

// Waits for all queued work, and reports a fault that it met.
clprim_status clprim_device_synchronize(const struct clprim_device *device);

void clprim_device_free(struct clprim_device *device);

// Plans and compiles a problem in JSON, such as `{"op": "gemm", "a": [2, 3], "b": [3, 4]}`: see docs/problems.md.
clprim_status clprim_plan_new(const struct clprim_device *device, const char *problem, struct clprim_plan **result);

// The spec that the operand `name` must have, ready for clprim_tensor_new.
clprim_status clprim_plan_spec(const struct clprim_plan *plan, const char *name, struct clprim_spec *spec);

// The plan's algorithm, scratch and parameters, as `clprim run --json` prints them. The text lasts as long as the plan.
clprim_status clprim_plan_json(const struct clprim_plan *plan, const char **json);

// Gives a problem with `"packed": true` a snapshot of its weights, which its runs then leave out.
clprim_status clprim_plan_pack(const struct clprim_plan *plan, const struct clprim_tensor *weights);

// Queues one run on `tensors`, inputs and outputs alike. A scalar that is left out has the problem's value. A tensor
// of one element that is named after a scalar gives that scalar from the device.
clprim_status clprim_plan_run(const struct clprim_plan *plan,
                              const struct clprim_named_tensor *tensors,
                              size_t tensor_count,
                              const struct clprim_scalar *scalars,
                              size_t scalar_count);

void clprim_plan_free(struct clprim_plan *plan);

// Loads the .onnx file at `path`, with any external data from its own folder. `flags` is 0 or CLPRIM_SESSION_F16.
clprim_status clprim_session_load(const struct clprim_device *device,
                                  const char *path,
                                  uint32_t flags,
                                  struct clprim_session **result);

// The same from memory, which you may then free. The model can have no external data.
clprim_status clprim_session_from_memory(const struct clprim_device *device,
                                         const void *data,
                                         size_t bytes,
                                         uint32_t flags,
                                         struct clprim_session **result);

// How many inputs and outputs the model has.
clprim_status clprim_session_counts(const struct clprim_session *session, size_t *inputs, size_t *outputs);

// An input's name and declared spec, which last as long as the session. The rank or any size may be CLPRIM_ANY.
clprim_status clprim_session_input(const struct clprim_session *session,
                                   size_t index,
                                   const char **name,
                                   struct clprim_spec *spec);

// The same for an output.
clprim_status clprim_session_output(const struct clprim_session *session,
                                    size_t index,
                                    const char **name,
                                    struct clprim_spec *spec);

// Queues one run, and fills `outputs` with a new tensor for each of the model's, in its order. You free those.
// The first run for a set of input shapes plans and compiles.
clprim_status clprim_session_run(const struct clprim_session *session,
                                 const struct clprim_named_tensor *inputs,
                                 size_t input_count,
                                 struct clprim_tensor **outputs,
                                 size_t output_count);

void clprim_session_free(struct clprim_session *session);

// The cause of this thread's last failure, or "". It lasts until the thread's next failure.
const char *clprim_error_message(void);

// Makes a tensor of zeros.
clprim_status clprim_tensor_new(const struct clprim_device *device,
                                const struct clprim_spec *spec,
                                struct clprim_tensor **result);

// Sees your cl_mem as `spec`, from `offset_bytes` on, with no copy. It retains the buffer, and checks its context and
// size. While the device works on it, no other queue may.
clprim_status clprim_tensor_adopt(const struct clprim_device *device,
                                  void *buffer,
                                  const struct clprim_spec *spec,
                                  size_t offset_bytes,
                                  struct clprim_tensor **result);

// Sees the memory of `tensor` as `spec`, from `offset_bytes` past its first element. A view that would leave the
// buffer is refused.
clprim_status clprim_tensor_view(const struct clprim_tensor *tensor,
                                 const struct clprim_spec *spec,
                                 size_t offset_bytes,
                                 struct clprim_tensor **result);

// The tensor's dtype, shape and strides.
clprim_status clprim_tensor_spec(const struct clprim_tensor *tensor, struct clprim_spec *spec);

// The tensor's cl_mem, not retained for you, and where in it the tensor starts.
clprim_status clprim_tensor_buffer(const struct clprim_tensor *tensor, void **buffer, size_t *offset_bytes);

// Overwrites all elements from `data`, in row-major order. `bytes` must be their exact size.
clprim_status clprim_tensor_write(const struct clprim_tensor *tensor, const void *data, size_t bytes);

// Waits, and then copies all elements to `data`, in row-major order. `bytes` must be their exact size.
clprim_status clprim_tensor_read(const struct clprim_tensor *tensor, void *data, size_t bytes);

// Copies `source` into `target` on the device, broadcasting it and converting its dtype.
clprim_status clprim_tensor_copy(const struct clprim_tensor *target, const struct clprim_tensor *source);

// Queued work and views keep the memory for as long as they need it.
void clprim_tensor_free(struct clprim_tensor *tensor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CLPRIM_H */
