// A caller's own context, queue and buffer. Their counts of references show that none leaks.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "expect.h"

#define REFERENCES(get, object, name, count) EXPECT(get(object, name, sizeof count, &count, NULL) == CL_SUCCESS)

int main(void) {
    clprim_device* device;
    void *raw_context, *raw_queue, *raw_buffer;
    cl_device_id id;
    OK(clprim_device_open("", &device));
    OK(clprim_device_queue(device, &raw_context, &raw_queue));
    EXPECT(clGetCommandQueueInfo(raw_queue, CL_QUEUE_DEVICE, sizeof id, &id, NULL) == CL_SUCCESS);
    clprim_device_free(device);

    float values[8] = {1, -2, 3, -4};
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, id, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    EXPECT(context && queue && buffer);

    const size_t shape[] = {4};
    const clprim_spec spec = {CLPRIM_F32, 1, shape, NULL};
    clprim_tensor *x, *y, *outside;
    clprim_plan* plan;
    size_t offset;
    OK(clprim_device_adopt(context, queue, &device));
    OK(clprim_tensor_adopt(device, buffer, &spec, 0, &x));
    OK(clprim_tensor_view(x, &spec, 16, &y));
    EXPECT(clprim_tensor_adopt(device, buffer, &spec, 20, &outside) == CLPRIM_INVALID);
    OK(clprim_tensor_buffer(y, &raw_buffer, &offset));
    EXPECT(raw_buffer == buffer && offset == 16);

    OK(clprim_plan_new(device, "{\"op\": \"unary\", \"fn\": \"relu\", \"x\": [4]}", &plan));
    const clprim_named_tensor operands[] = {{"x", x}, {"y", y}};
    OK(clprim_plan_run(plan, operands, 2, NULL, 0));
    // The queue is the caller's, so this follows the run with no wait between them.
    EXPECT(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL) == CL_SUCCESS);
    EXPECT(values[4] == 1 && values[5] == 0 && values[6] == 3 && values[7] == 0);

    cl_uint held, left;
    REFERENCES(clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT, held);
    clprim_plan_free(plan);
    clprim_tensor_free(x);
    clprim_tensor_free(y);
    clprim_device_free(device);
    // A driver may drop a command's own references a moment after it has finished.
    for (int tries = 0; tries < 1000000; tries++) {
        REFERENCES(clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT, left);
        if (left == 1) break;
    }
    EXPECT(held > 1 && left == 1);
    EXPECT(!clReleaseMemObject(buffer) && !clReleaseCommandQueue(queue) && !clReleaseContext(context));
    return 0;
}
