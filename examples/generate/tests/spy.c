// An OpenCL library that passes every call on to the real one, but names some on standard error first.

#include <dlfcn.h>
#include <stdio.h>

// Every parameter of these functions is a pointer or an integer, which are all passed alike.
typedef unsigned long Word;
#define SPY(name, parameters, arguments, ...)                                                              \
    Word name parameters {                                                                                 \
        fprintf(stderr, "spy " #name __VA_ARGS__);                                                         \
        return ((Word(*) parameters)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))arguments;            \
    }

SPY(clCreateKernel, (Word a, Word b, Word c), (a, b, c), "\n")
SPY(clSetKernelArg, (Word a, Word b, Word c, Word d), (a, b, c, d), "\n")
SPY(clCreateBuffer, (Word a, Word b, Word c, Word d, Word e), (a, b, c, d, e), "\n")
SPY(clBuildProgram, (Word a, Word b, Word c, Word d, Word e, Word f), (a, b, c, d, e, f), "\n")
SPY(clEnqueueReadBuffer, (Word a, Word b, Word c, Word d, Word bytes, Word f, Word g, Word h, Word i),
    (a, b, c, d, bytes, f, g, h, i), " %lu\n", bytes)
SPY(clEnqueueMapBuffer, (Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j),
    (a, b, c, d, e, f, g, h, i, j), "\n")
