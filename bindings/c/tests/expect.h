// What the C and C++ tests share.
#include <clprim.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                                \
    do {                                                                                                 \
        if (condition) break;                                                                            \
        fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition, clprim_error_message()); \
        exit(1);                                                                                         \
    } while (0)
#define OK(call) EXPECT((call) == CLPRIM_OK)
#define FAILS(status, words, call) EXPECT((call) == (status) && strstr(clprim_error_message(), words))
#define REFUSES_NULL(call) FAILS(CLPRIM_INVALID, "null pointer", call)

static inline clprim_tensor* matrix(const clprim_device* device, size_t rows, size_t columns, const float* values) {
    const size_t shape[] = {rows, columns};
    const clprim_spec spec = {CLPRIM_F32, 2, shape, NULL};
    clprim_tensor* tensor;
    OK(clprim_tensor_new(device, &spec, &tensor));
    if (values) OK(clprim_tensor_write(tensor, values, rows * columns * sizeof(float)));
    return tensor;
}

static inline int holds_four(const clprim_tensor* tensor, float a, float b, float c, float d) {
    float got[4];
    OK(clprim_tensor_read(tensor, got, sizeof got));
    return got[0] == a && got[1] == b && got[2] == c && got[3] == d;
}
