// Multiplies two matrices:  cc gemm.c $(pkg-config --cflags --libs clprim)
#include <clprim.h>
#include <stdio.h>
#include <stdlib.h>

static void check(clprim_status status) {
    if (status == CLPRIM_OK) return;
    fprintf(stderr, "error: %s\n", clprim_error_message());
    exit(1);
}

int main(void) {
    clprim_device* device;
    clprim_plan* plan;
    check(clprim_device_open("", &device));
    check(clprim_plan_new(device, "{\"op\": \"gemm\", \"a\": [2, 2], \"b\": [2, 2]}", &plan));

    clprim_spec spec;
    clprim_tensor *a, *y;
    float values[4] = {1, 2, 3, 4};
    check(clprim_plan_spec(plan, "y", &spec));
    check(clprim_tensor_new(device, &spec, &a));
    check(clprim_tensor_new(device, &spec, &y));
    check(clprim_tensor_write(a, values, sizeof values));

    const clprim_named_tensor operands[] = {{"a", a}, {"b", a}, {"y", y}};
    check(clprim_plan_run(plan, operands, 3, NULL, 0));
    check(clprim_tensor_read(y, values, sizeof values));
    printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);

    clprim_tensor_free(a);
    clprim_tensor_free(y);
    clprim_plan_free(plan);
    clprim_device_free(device);
    return 0;
}
