// An OpenCL library that passes every call on to the real one, but counts some and can make some fail.
// Whatever it does not define is found in the real library, which it is linked against.

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>

// In the order of `Driver` in main.rs.
struct {
    long buffers_to_refuse, launches_to_refuse, builds_to_fail, finish_status, group_limit;
    long builds, waits, live_buffers;
} driver;

enum { NO_DEVICE = -1, NO_MEMORY = -4, BUILD_FAILED = -11, KERNEL_WORK_GROUP_SIZE = 0x11b0 };

#define REAL(name)                                                                      \
    static __typeof__(name)* real;                                                      \
    if (!real) real = (__typeof__(name)*)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name)

static int take(long* count) { return *count > 0 && (*count)--; }

int clGetDeviceIDs(void* platform, unsigned long kind, unsigned room, void* ids, unsigned* count) {
    REAL(clGetDeviceIDs);
    return getenv("SHIM_HIDES_DEVICES") ? NO_DEVICE : real(platform, kind, room, ids, count);
}

void* clCreateBuffer(void* context, unsigned long flags, size_t size, void* host, int* status) {
    REAL(clCreateBuffer);
    if (take(&driver.buffers_to_refuse)) return *status = NO_MEMORY, NULL;
    driver.live_buffers++;
    return real(context, flags, size, host, status);
}

int clRetainMemObject(void* buffer) {
    REAL(clRetainMemObject);
    driver.live_buffers++;
    return real(buffer);
}

int clReleaseMemObject(void* buffer) {
    REAL(clReleaseMemObject);
    driver.live_buffers--;
    return real(buffer);
}

int clBuildProgram(void* program, unsigned count, void* devices, char* options, void* notify, void* data) {
    REAL(clBuildProgram);
    driver.builds++;
    return take(&driver.builds_to_fail) ? BUILD_FAILED : real(program, count, devices, options, notify, data);
}

int clGetKernelWorkGroupInfo(void* kernel, void* device, unsigned name, size_t room, size_t* value, size_t* size) {
    REAL(clGetKernelWorkGroupInfo);
    const int status = real(kernel, device, name, room, value, size);
    if (name == KERNEL_WORK_GROUP_SIZE && value && driver.group_limit) *value = driver.group_limit;
    return status;
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned rank, void* first, void* items, void* group,
                           unsigned count, void* events, void* event) {
    REAL(clEnqueueNDRangeKernel);
    if (take(&driver.launches_to_refuse)) return NO_MEMORY;
    if (getenv("SHIM_SKIPS_LAUNCHES")) return 0;
    return real(queue, kernel, rank, first, items, group, count, events, event);
}

int clFinish(void* queue) {
    REAL(clFinish);
    const int status = real(queue);
    driver.waits++;
    return driver.finish_status ? driver.finish_status : status;
}

int clWaitForEvents(unsigned count, void* events) {
    REAL(clWaitForEvents);
    driver.waits++;
    return real(count, events);
}
