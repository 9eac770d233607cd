"""Just enough OpenCL to call a peer library."""

import random
from array import array
from ctypes import CDLL, byref, c_int, c_size_t, c_uint, c_ulong, c_void_p, create_string_buffer

from turns import PeerError

CL_DEVICE_TYPE_ALL, CL_DEVICE_NAME, CL_MEM_READ_WRITE = 0xFFFFFFFF, 0x102B, 1


def call(library: CDLL, function: str, *arguments: object) -> None:
    if status := getattr(library, function)(*arguments):
        raise PeerError(f"{function} returned {status}")


class Queue:
    """An OpenCL queue on the device of this name."""

    def __init__(self, name: str) -> None:
        self.cl = CDLL("libOpenCL.so.1")
        device = self.find_device(name)
        self.context = self.create("clCreateContext", None, 1, byref(device), None, None)
        self.handle = self.create("clCreateCommandQueue", self.context, device, c_ulong(0))

    def find_device(self, name: str) -> c_void_p:
        platforms, count = (c_void_p * 16)(), c_uint()
        call(self.cl, "clGetPlatformIDs", len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            devices, text = (c_void_p * 64)(), create_string_buffer(512)
            self.cl.clGetDeviceIDs(c_void_p(platform), c_ulong(CL_DEVICE_TYPE_ALL), len(devices), devices, None)
            for device in map(c_void_p, filter(None, devices)):
                call(self.cl, "clGetDeviceInfo", device, CL_DEVICE_NAME, c_size_t(len(text)), text, None)
                if text.value.decode().strip() == name:
                    return device
        raise SystemExit(f"no OpenCL device is named {name}")

    def create(self, function: str, *arguments: object) -> c_void_p:
        make, status = getattr(self.cl, function), c_int()
        make.restype = c_void_p
        handle = make(*arguments, byref(status))
        if status.value:
            raise PeerError(f"{function} returned {status.value}")
        return c_void_p(handle)

    def buffer(self, floats: int) -> c_void_p:
        return self.create("clCreateBuffer", self.context, c_ulong(CL_MEM_READ_WRITE), c_size_t(4 * floats), None)

    def transfer(self, function: str, buffer: c_void_p, values: "array[float]") -> None:
        address, count = values.buffer_info()
        span = c_size_t(0), c_size_t(4 * count), c_void_p(address)
        call(self.cl, function, self.handle, buffer, 1, *span, 0, None, None)

    def fill_with_noise(self, buffer: c_void_p, floats: int) -> "array[float]":
        noise = (array("f", (random.uniform(-1, 1) for _ in range(4099))) * (floats // 4099 + 1))[:floats]
        self.transfer("clEnqueueWriteBuffer", buffer, noise)
        return noise

    def finish(self) -> None:
        call(self.cl, "clFinish", self.handle)

    def release(self, *buffers: c_void_p) -> None:
        for buffer in buffers:
            call(self.cl, "clReleaseMemObject", buffer)
