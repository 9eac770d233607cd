// An OpenCL library that passes every call on to the real one, but counts some and can make some fail.
// Whatever it does not define is found in the real library, which it is linked against.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// In the order of `Driver` in main.rs.
struct {
    _Atomic long buffers_to_refuse, launches_to_refuse, builds_to_fail, finish_status, group_limit;
    _Atomic long kernels_to_refuse, read_status, plain_group_limit, build_delay_us, rounds_loosely, updated_query;
    _Atomic long builds, waits, live_buffers;
    _Atomic long flushes, map_flags, rounded_builds, building, overlapping_builds, releases_since_finish;
} driver;

enum { NO_DEVICE = -1, NO_MEMORY = -4, BUILD_FAILED = -11, INVALID_KERNEL = -48 };
enum { KERNEL_WORK_GROUP_SIZE = 0x11b0, KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11b1 };
enum { LANGUAGE_VERSION = 0x103d, SINGLE_FP_CONFIG = 0x101b, CORRECTLY_ROUNDED = 1 << 7 };
enum { PLATFORM_NAME = 0x0902, TYPE = 0x1000, VENDOR_ID = 0x1001, LOCAL_MEM_TYPE = 0x1022, NAME = 0x102b, EXTENSIONS = 0x1030 };
enum { CAPABILITY_MAJOR = 0x4000, CAPABILITY_MINOR = 0x4001, WAVEFRONT_WIDTH = 0x4043, GPU = 4, DEDICATED = 1 };

#define REAL(name)                                                                      \
    static __typeof__(name)* real;                                                      \
    if (!real) real = (__typeof__(name)*)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name)

static int take(_Atomic long* count) { return *count > 0 && (*count)-- > 0; }

int clGetDeviceIDs(void* platform, unsigned long kind, unsigned room, void* ids, unsigned* count) {
    REAL(clGetDeviceIDs);
    return getenv("SHIM_HIDES_DEVICES") ? NO_DEVICE : real(platform, kind, room, ids, count);
}

// An update changes the first letter of the answer to one query.
static void update(unsigned name, char* text) {
    if (text && name == driver.updated_query) text[0] = '*';
}

// What the card that SHIM_PLAYS names answers to a query, if that is not what the real driver does.
static int play(unsigned name, void* value, size_t* size) {
    static const struct {
        const char* maker;
        unsigned name;
        const char* text;
        unsigned long number;
        size_t size;
    } answers[] = {
        {"nvidia", PLATFORM_NAME, "NVIDIA CUDA"},
        {"nvidia", TYPE, NULL, GPU, 8},
        {"nvidia", VENDOR_ID, NULL, 0x10de, 4},
        {"nvidia", LOCAL_MEM_TYPE, NULL, DEDICATED, 4},
        {"nvidia", EXTENSIONS, "cl_nv_device_attribute_query"},
        {"nvidia", CAPABILITY_MAJOR, NULL, 9, 4},
        {"nvidia", CAPABILITY_MINOR, NULL, 0, 4},
        {"amd", PLATFORM_NAME, "AMD Accelerated Parallel Processing"},
        {"amd", TYPE, NULL, GPU, 8},
        {"amd", VENDOR_ID, NULL, 0x1002, 4},
        {"amd", LOCAL_MEM_TYPE, NULL, DEDICATED, 4},
        {"amd", NAME, "gfx1201"},
        {"amd", EXTENSIONS, "cl_amd_device_attribute_query"},
        {"amd", WAVEFRONT_WIDTH, NULL, 32, 4},
    };
    const char* maker = getenv("SHIM_PLAYS");
    for (size_t i = 0; maker && i < sizeof answers / sizeof *answers; i++) {
        if (strcmp(answers[i].maker, maker) || answers[i].name != name) continue;
        const size_t bytes = answers[i].text ? strlen(answers[i].text) + 1 : answers[i].size;
        if (value) memcpy(value, answers[i].text ? (const void*)answers[i].text : &answers[i].number, bytes);
        if (size) *size = bytes;
        return 1;
    }
    return 0;
}

void* clCreateProgramWithSource(void* context, unsigned count, const char** texts, const size_t* lengths, int* status) {
    REAL(clCreateProgramWithSource);
    const char* fatal = getenv("SHIM_DIES_BUILDING");
    if (fatal && memmem(texts[0], lengths[0], fatal, strlen(fatal))) abort();
    return real(context, count, texts, lengths, status);
}

int clGetPlatformInfo(void* platform, unsigned name, size_t room, void* value, size_t* size) {
    REAL(clGetPlatformInfo);
    if (play(name, value, size)) return 0;
    const int status = real(platform, name, room, value, size);
    update(name, value);
    return status;
}

int clGetDeviceInfo(void* device, unsigned name, size_t room, void* value, size_t* size) {
    REAL(clGetDeviceInfo);
    if (play(name, value, size)) return 0;
    const int status = real(device, name, room, value, size);
    update(name, value);
    if (value && name == LANGUAGE_VERSION && getenv("SHIM_HAS_OLD_LANGUAGE")) memcpy(value, "OpenCL C 1.1", 12);
    if (value && name == SINGLE_FP_CONFIG) {
        unsigned long* offered = value;
        *offered = driver.rounds_loosely ? *offered & ~CORRECTLY_ROUNDED : *offered | CORRECTLY_ROUNDED;
    }
    return status;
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
    driver.releases_since_finish++;
    return real(buffer);
}

int clBuildProgram(void* program, unsigned count, void* devices, char* options, void* notify, void* data) {
    REAL(clBuildProgram);
    driver.builds++;
    driver.rounded_builds += strstr(options, "-cl-fp32-correctly-rounded-divide-sqrt") != NULL;
    driver.overlapping_builds += driver.building++ > 0;
    usleep(driver.build_delay_us);
    driver.building--;
    return take(&driver.builds_to_fail) ? BUILD_FAILED : real(program, count, devices, options, notify, data);
}

void* clCreateKernel(void* program, char* name, int* status) {
    REAL(clCreateKernel);
    if (take(&driver.kernels_to_refuse)) return *status = INVALID_KERNEL, NULL;
    return real(program, name, status);
}

int clGetKernelWorkGroupInfo(void* kernel, void* device, unsigned name, size_t room, size_t* value, size_t* size) {
    REAL(clGetKernelWorkGroupInfo);
    const int status = real(kernel, device, name, room, value, size);
    if (name != KERNEL_WORK_GROUP_SIZE || !value) return status;
    if (driver.group_limit) *value = driver.group_limit;
    // With this order, only one kernel gets `group_limit`, and those that require no size get less.
    if (driver.plain_group_limit) {
        size_t required[3];
        real(kernel, device, KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
        if (!required[0]) *value = driver.plain_group_limit;
        driver.group_limit = 0;
    }
    return status;
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned rank, void* first, void* items, void* group,
                           unsigned count, void* events, void* event) {
    REAL(clEnqueueNDRangeKernel);
    if (take(&driver.launches_to_refuse)) return NO_MEMORY;
    if (getenv("SHIM_SKIPS_LAUNCHES")) return 0;
    return real(queue, kernel, rank, first, items, group, count, events, event);
}

int clEnqueueReadBuffer(void* queue, void* buffer, unsigned blocks, size_t offset, size_t size, void* host,
                        unsigned count, void* events, void* event) {
    REAL(clEnqueueReadBuffer);
    return driver.read_status ? driver.read_status : real(queue, buffer, blocks, offset, size, host, count, events, event);
}

void* clEnqueueMapBuffer(void* queue, void* buffer, unsigned blocks, unsigned long flags, size_t offset, size_t size,
                         unsigned count, void* events, void* event, int* status) {
    REAL(clEnqueueMapBuffer);
    driver.map_flags = flags;
    return real(queue, buffer, blocks, flags, offset, size, count, events, event, status);
}

int clFlush(void* queue) {
    REAL(clFlush);
    driver.flushes++;
    return real(queue);
}

int clFinish(void* queue) {
    REAL(clFinish);
    const int status = real(queue);
    driver.waits++;
    driver.releases_since_finish = 0;
    return driver.finish_status ? driver.finish_status : status;
}

int clWaitForEvents(unsigned count, void* events) {
    REAL(clWaitForEvents);
    driver.waits++;
    return real(count, events);
}
