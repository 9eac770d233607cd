// An ONNX session from C++, on several threads. The argument is affine.onnx.
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

using Tensor = std::unique_ptr<clprim_tensor, decltype(&clprim_tensor_free)>;

// y = relu(x * [[1, 2], [3, 4]] + [1, -100])
static void run(const clprim_device* device, const clprim_session* session, float first) {
    const float values[] = {first, 0, 0, 30};
    const Tensor x(matrix(device, 2, 2, values), clprim_tensor_free);
    const clprim_named_tensor input = {"x", x.get()};
    clprim_tensor* output;
    OK(clprim_session_run(session, &input, 1, &output, 1));
    const Tensor y(output, clprim_tensor_free);
    EXPECT(holds_four(y.get(), first + 1, 0, 91, 20));
}

static void refusals(const clprim_device* device, const clprim_session* session, const std::string& model) {
    clprim_session* other;
    clprim_tensor* outputs[2];
    clprim_spec spec;
    const char* name;
    size_t count;
    EXPECT(clprim_session_load(device, "missing.onnx", 0, &other) != CLPRIM_OK && !other);
    EXPECT(strstr(clprim_error_message(), "missing.onnx"));
    EXPECT(clprim_session_from_memory(device, model.data(), model.size() / 2, 0, &other) == CLPRIM_INVALID);
    FAILS(CLPRIM_INVALID, "flags", clprim_session_from_memory(device, model.data(), model.size(), 6, &other));
    const std::string unknown = std::string(model).replace(model.find("Relu"), 4, "Rolo");
    FAILS(CLPRIM_UNSUPPORTED, "Rolo", clprim_session_from_memory(device, unknown.data(), unknown.size(), 0, &other));
    FAILS(CLPRIM_INVALID, "out of range", clprim_session_input(session, 1, &name, &spec));
    FAILS(CLPRIM_INVALID, "output_count", clprim_session_run(session, nullptr, 0, outputs, 2));
    EXPECT(clprim_session_run(session, nullptr, 0, outputs, 1) == CLPRIM_INVALID && !outputs[0]);

    REFUSES_NULL(clprim_session_load(device, nullptr, 0, &other));
    REFUSES_NULL(clprim_session_from_memory(device, nullptr, 8, 0, &other));
    REFUSES_NULL(clprim_session_counts(nullptr, &count, &count));
    REFUSES_NULL(clprim_session_input(session, 0, nullptr, &spec));
    REFUSES_NULL(clprim_session_output(session, 0, &name, nullptr));
    REFUSES_NULL(clprim_session_run(session, nullptr, 1, outputs, 1));
    REFUSES_NULL(clprim_session_run(session, nullptr, 0, nullptr, 1));
    clprim_session_free(nullptr);
}

int main(int, char** arguments) {
    clprim_device* device;
    clprim_session *session, *in_half;
    OK(clprim_device_open("", &device));
    OK(clprim_session_load(device, arguments[1], 0, &session));

    size_t inputs, outputs;
    const char* name;
    clprim_spec spec;
    OK(clprim_session_counts(session, &inputs, &outputs));
    OK(clprim_session_input(session, 0, &name, &spec));
    EXPECT(inputs == 1 && outputs == 1 && name == std::string("x"));
    EXPECT(spec.dtype == CLPRIM_F32 && spec.rank == 2 && spec.shape[0] == CLPRIM_ANY && spec.shape[1] == 2);
    OK(clprim_session_output(session, 0, &name, &spec));
    EXPECT(name == std::string("y"));

    std::vector<std::thread> threads;
    for (int first = 0; first < 4; first++) threads.emplace_back(run, device, session, first);
    for (std::thread& thread : threads) thread.join();

    std::ifstream file(arguments[1], std::ios::binary);
    const std::string model(std::istreambuf_iterator<char>(file), {});
    OK(clprim_session_from_memory(device, model.data(), model.size(), CLPRIM_SESSION_F16, &in_half));
    run(device, in_half, 5);
    refusals(device, session, model);

    clprim_session_free(in_half);
    clprim_session_free(session);
    clprim_device_free(device);
}
