// Devices, tensors and plans from C, and every refusal.
#include "expect.h"

static const float COUNTING[] = {1, 2, 3, 4};
static const size_t SQUARE[] = {2, 2};

static void offsets_of_views_add_up(const clprim_device* device) {
    const clprim_spec scalar = {CLPRIM_F32, 0, NULL, NULL};
    clprim_tensor *a = matrix(device, 2, 2, COUNTING), *second, *fourth;
    float got;
    OK(clprim_tensor_view(a, &scalar, sizeof got, &second));
    OK(clprim_tensor_view(second, &scalar, 2 * sizeof got, &fourth));
    OK(clprim_tensor_read(fourth, &got, sizeof got));
    EXPECT(got == 4);
    clprim_tensor_free(a);
    clprim_tensor_free(second);
    clprim_tensor_free(fourth);
}

static void views_share_memory(const clprim_device* device) {
    clprim_tensor *a = matrix(device, 2, 2, NULL), *transposed, *outside;
    EXPECT(holds_four(a, 0, 0, 0, 0));
    const size_t strides[] = {1, 2};
    clprim_spec spec = {CLPRIM_F32, 2, SQUARE, strides};
    OK(clprim_tensor_view(a, &spec, 0, &transposed));
    OK(clprim_tensor_write(transposed, COUNTING, sizeof COUNTING));
    EXPECT(holds_four(a, 1, 3, 2, 4));
    EXPECT(clprim_tensor_view(a, &spec, 1 << 20, &outside) == CLPRIM_INVALID && !outside);
    clprim_tensor_free(a);

    OK(clprim_tensor_spec(transposed, &spec));
    EXPECT(spec.dtype == CLPRIM_F32 && spec.rank == 2 && spec.shape[1] == 2 && spec.strides[1] == 2);
    clprim_tensor* integers;
    int64_t got[4];
    spec.dtype = CLPRIM_I64;
    OK(clprim_tensor_new(device, &spec, &integers));
    OK(clprim_tensor_copy(integers, transposed));
    OK(clprim_tensor_read(integers, got, sizeof got));
    EXPECT(got[1] == 2 && got[3] == 4);
    FAILS(CLPRIM_INVALID, "takes 32 bytes, not 16", clprim_tensor_read(integers, got, 16));
    clprim_tensor_free(integers);
    clprim_tensor_free(transposed);
}

static void scalars_and_packed_weights(const clprim_device* device) {
    clprim_plan* plan;
    OK(clprim_plan_new(device, "{\"op\": \"gemm\", \"a\": [2, 2], \"b\": [2, 2], \"packed\": true}", &plan));
    clprim_tensor *a = matrix(device, 2, 2, COUNTING), *y = matrix(device, 2, 2, NULL), *alpha = matrix(device, 1, 1, COUNTING + 2);
    const clprim_named_tensor operands[] = {{"a", a}, {"y", y}, {"alpha", alpha}};
    EXPECT(clprim_plan_run(plan, operands, 2, NULL, 0) == CLPRIM_INVALID);
    OK(clprim_plan_pack(plan, a));

    const clprim_scalar twice = {"alpha", 2, 0}, misplaced = {"alpha", 0, 2}, unknown = {"gamma", 1, 0};
    OK(clprim_plan_run(plan, operands, 2, &twice, 1));
    EXPECT(holds_four(y, 14, 20, 30, 44));
    OK(clprim_plan_run(plan, operands, 3, NULL, 0));
    FAILS(CLPRIM_INVALID, "set `real`", clprim_plan_run(plan, operands, 2, &misplaced, 1));
    FAILS(CLPRIM_INVALID, "gamma", clprim_plan_run(plan, operands, 2, &unknown, 1));
    FAILS(CLPRIM_INVALID, "missing operand y", clprim_plan_run(plan, operands, 1, NULL, 0));
    EXPECT(holds_four(y, 21, 30, 45, 66));

    const char* json;
    OK(clprim_plan_json(plan, &json));
    EXPECT(strstr(json, "\"algorithm\""));
    clprim_plan_free(plan);
    clprim_tensor_free(alpha);
    clprim_tensor_free(a);
    clprim_tensor_free(y);
}

static void a_bad_index_is_a_fault_at_the_next_wait(const clprim_device* device) {
    clprim_plan* plan;
    clprim_spec spec;
    clprim_tensor *w = matrix(device, 2, 2, COUNTING), *y = matrix(device, 2, 2, NULL), *indices;
    OK(clprim_plan_new(device, "{\"op\": \"embedding\", \"w\": [2, 2], \"indices\": [2]}", &plan));
    OK(clprim_plan_spec(plan, "indices", &spec));
    OK(clprim_tensor_new(device, &spec, &indices));
    const int64_t rows[] = {1, 7};
    OK(clprim_tensor_write(indices, rows, sizeof rows));
    const clprim_named_tensor operands[] = {{"w", w}, {"indices", indices}, {"y", y}};
    OK(clprim_plan_run(plan, operands, 3, NULL, 0));
    FAILS(CLPRIM_FAULT, "index", clprim_device_synchronize(device));
    OK(clprim_device_synchronize(device));
    clprim_tensor_free(w);
    clprim_tensor_free(y);
    clprim_tensor_free(indices);
    clprim_plan_free(plan);
}

static void bad_input_is_named(const clprim_device* device) {
    clprim_device* other;
    clprim_plan* plan;
    clprim_tensor* tensor;
    EXPECT(clprim_device_open("no such card", &other) != CLPRIM_OK && !other);
    FAILS(CLPRIM_INVALID, "unknown op `gem`", clprim_plan_new(device, "{\"op\": \"gem\"}", &plan));
    FAILS(CLPRIM_INVALID, "not UTF-8", clprim_plan_new(device, "\xff", &plan));
    EXPECT(!plan);
    const size_t huge[] = {SIZE_MAX, 2};
    const clprim_spec no_dtype = {0, 2, SQUARE, NULL}, too_large = {CLPRIM_F32, 2, huge, NULL};
    const clprim_spec no_rank = {CLPRIM_F32, CLPRIM_ANY, SQUARE, NULL};
    FAILS(CLPRIM_INVALID, "dtype 0", clprim_tensor_new(device, &no_dtype, &tensor));
    FAILS(CLPRIM_INVALID, "too large", clprim_tensor_new(device, &too_large, &tensor));
    FAILS(CLPRIM_INVALID, "rank", clprim_tensor_new(device, &no_rank, &tensor));
}

static void null_pointers_are_refused(const clprim_device* device) {
    clprim_device* new_device;
    clprim_plan *plan, *new_plan;
    clprim_tensor *tensor = matrix(device, 2, 2, NULL), *new_tensor;
    clprim_spec spec = {CLPRIM_F32, 2, SQUARE, NULL}, no_shape = {CLPRIM_F32, 2, NULL, NULL};
    const clprim_named_tensor no_name = {NULL, tensor}, no_tensor = {"a", NULL};
    const clprim_scalar nameless = {NULL, 1, 0};
    const char* text;
    void* handle;
    size_t size;
    OK(clprim_plan_new(device, "{\"op\": \"gemm\", \"a\": [2, 2], \"b\": [2, 2]}", &plan));

    REFUSES_NULL(clprim_device_count(NULL));
    REFUSES_NULL(clprim_device_open(NULL, &new_device));
    REFUSES_NULL(clprim_device_open("", NULL));
    REFUSES_NULL(clprim_device_adopt(NULL, NULL, &new_device));
    REFUSES_NULL(clprim_device_name(NULL, &text));
    REFUSES_NULL(clprim_device_name(device, NULL));
    REFUSES_NULL(clprim_device_queue(device, &handle, NULL));
    REFUSES_NULL(clprim_device_synchronize(NULL));
    REFUSES_NULL(clprim_tensor_new(NULL, &spec, &new_tensor));
    REFUSES_NULL(clprim_tensor_new(device, NULL, &new_tensor));
    REFUSES_NULL(clprim_tensor_new(device, &no_shape, &new_tensor));
    REFUSES_NULL(clprim_tensor_adopt(device, NULL, &spec, 0, &new_tensor));
    REFUSES_NULL(clprim_tensor_view(NULL, &spec, 0, &new_tensor));
    REFUSES_NULL(clprim_tensor_spec(tensor, NULL));
    REFUSES_NULL(clprim_tensor_buffer(NULL, &handle, &size));
    REFUSES_NULL(clprim_tensor_write(tensor, NULL, 16));
    REFUSES_NULL(clprim_tensor_read(tensor, NULL, 16));
    REFUSES_NULL(clprim_tensor_copy(tensor, NULL));
    REFUSES_NULL(clprim_plan_new(device, NULL, &new_plan));
    REFUSES_NULL(clprim_plan_spec(plan, NULL, &spec));
    REFUSES_NULL(clprim_plan_json(NULL, &text));
    REFUSES_NULL(clprim_plan_pack(plan, NULL));
    REFUSES_NULL(clprim_plan_run(NULL, NULL, 0, NULL, 0));
    REFUSES_NULL(clprim_plan_run(plan, NULL, 3, NULL, 0));
    REFUSES_NULL(clprim_plan_run(plan, &no_name, 1, NULL, 0));
    REFUSES_NULL(clprim_plan_run(plan, &no_tensor, 1, NULL, 0));
    REFUSES_NULL(clprim_plan_run(plan, NULL, 0, &nameless, 1));
    clprim_device_free(NULL);
    clprim_tensor_free(NULL);
    clprim_plan_free(NULL);
    clprim_plan_free(plan);
    clprim_tensor_free(tensor);
}

int main(int argument_count, char** arguments) {
    clprim_device* device;
    size_t count;
    const char* name;
    EXPECT(*clprim_version() && !*clprim_error_message());
    OK(clprim_device_count(&count));
    OK(clprim_device_open("", &device));
    OK(clprim_device_name(device, &name));
    EXPECT(count > 0 && *name);
    if (argument_count > 1 && !strcmp(arguments[1], "--leak")) {
        for (int i = 0; i < 8; i++) matrix(device, 2, 2, NULL);
    } else {
        views_share_memory(device);
        offsets_of_views_add_up(device);
        scalars_and_packed_weights(device);
        a_bad_index_is_a_fault_at_the_next_wait(device);
        bad_input_is_named(device);
        null_pointers_are_refused(device);
    }
    clprim_tensor* survivor = matrix(device, 2, 2, COUNTING);
    clprim_device_free(device);
    EXPECT(holds_four(survivor, 1, 2, 3, 4));
    clprim_tensor_free(survivor);
    return 0;
}
