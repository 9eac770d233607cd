"""The package without PyTorch."""

import ast
import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import clprim
import clprim.onnx
import numpy as np
import pyopencl as cl
import pytest
from clprim._calls import describe

ROOT = Path(__file__).parents[3]
FIXTURES = [json.loads(line) for file in (ROOT / "tests/fixtures/references").iterdir() for line in file.open()]
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f2", "f8", "c8", "?", "u1", "i1", "i4", "i8"])
def test_arrays_make_the_round_trip(dtype):
    for array in X.astype(dtype).T, X.astype(dtype)[1, 1], X.astype(dtype)[:0]:
        back = np.asarray(clprim.tensor(array))
        assert (back.dtype.name, back.shape, back.tolist()) == (array.dtype.name, array.shape, array.tolist())


def test_plain_floats_are_f32_and_truth_is_the_values():
    given = [0.5, 2], 0.5, [1], np.array([0.5])
    assert [clprim.tensor(values).dtype for values in given] == ["f32", "f32", "i64", "f64"]
    assert clprim.tensor([0.1], "f64").numpy()[0] == 0.1
    assert clprim.tensor(0.5) and not clprim.tensor(0.0)


def test_views_and_bf16():
    assert clprim.tensor(X, "bf16").slice(1, 1, 3).permute([1, 0]).numpy().tolist() == X[:, 1:].T.tolist()


def test_keywords_are_operands_options_and_scalars():
    a, y = clprim.tensor(X), clprim.zeros([2, 2])
    for alpha in 1.0, -2.0, np.float32(0.5), np.float32(3):
        assert clprim.run("gemm", a=a, b=a, trans_b=True, alpha=alpha, y=y) is y
        np.testing.assert_array_equal(y, alpha * X @ X.T)
    for axis in 0, 1:
        np.testing.assert_array_equal(clprim.run("concatenate", x=[a, a], axis=axis), np.concatenate([X, X], axis))
    found = clprim.run("gemm", backward=True, a=a, b=a, trans_b=True, dy=y, gradients=["a"])
    assert list(found) == ["da"]
    np.testing.assert_array_equal(found["da"], y.numpy() @ X)
    np.testing.assert_allclose(clprim.run("fft", x=a, kind="r2c"), np.fft.rfft(X), atol=1e-5)


def test_arrays_that_print_alike_are_different_options():
    with np.printoptions(formatter={"int": lambda _: "?"}):
        sums = [clprim.run("reduce", fn="sum", x=clprim.tensor(X), axes=np.array([axis])) for axis in (0, 1)]
    assert [total.shape for total in sums] == [(1, 3), (2, 1)]


@pytest.mark.parametrize("fixture", FIXTURES, ids=[fixture["problem"]["op"] for fixture in FIXTURES])
def test_tensors_and_keywords_spell_every_problem(fixture):
    options = {name: value for name, value in fixture["problem"].items() if name != "name"}
    expected, op, operands = clprim.Problem(options), options.pop("op"), {}
    declared = next(operation["operands"] for operation in clprim.operations() if operation["name"] == op)
    numbered = {operand["name"] for operand in declared if operand["is_numbered"] and not operand["is_optional"]}
    for name, spec in expected.inputs.items():
        if op in ("fft", "complex") and options.get("kind") != "r2c":
            spec = clprim.Spec(f"complex_{spec.dtype}", spec.shape[:-1]) if spec.dtype in ("f32", "f64") else spec
        if (base := re.sub(r"\d+$", "", name)) in numbered:
            operands.setdefault(base, []).append(spec)
        else:
            operands[name] = spec
    if options.get("kind") == "c2r":
        operands["y"] = expected.outputs["y"]
    if op == "copy":
        options.setdefault("dtype", "f32")
    problem = describe(op, options | operands).problem
    assert (problem.inputs, problem.outputs) == (expected.inputs, expected.outputs)


def test_errors_have_the_crates_messages():
    a = clprim.tensor(X)
    with pytest.raises(clprim.InvalidError, match="inner sizes differ"):
        clprim.run("gemm", a=a, b=a)
    with pytest.raises(ValueError, match="unknown field `trans_c`"):
        clprim.run("gemm", a=a, b=a, trans_c=True)
    with pytest.raises(ValueError, match="unknown operation `gem`"):
        clprim.run("gem", a=a)
    with pytest.raises(clprim.Error, match="not a tensor on this device"):
        clprim.run("softmax", x=X)
    with pytest.raises(ValueError, match="another device"):
        clprim.run("gemm", a=a, b=clprim.tensor(X, device=clprim.Device()), trans_b=True)
    with pytest.raises(ValueError, match="cannot hold uint16"):
        clprim.tensor(X.astype("u2"))
    with pytest.raises(MemoryError):
        clprim.empty([1 << 20], device=clprim.Device(memory_limit=1 << 20))
    with pytest.raises(clprim.BuildError, match="nonsense"):
        clprim.KernelSource("k", "KERNEL k() { nonsense; }").build(a.device)


def test_plans_sequences_and_threads():
    device, a, y = clprim.default_device(), clprim.tensor(X), clprim.empty([2, 2])
    plan = clprim.Problem({"op": "gemm", "a": [2, 3], "b": [2, 3], "trans_b": True}).plan(device)
    sequence, result = device.record(lambda: plan.run(a=a, b=a, y=y, alpha=2) or "done")
    a.copy_from(clprim.tensor(X + 1))
    thread = threading.Thread(target=sequence.run)
    thread.start()
    thread.join()
    np.testing.assert_array_equal(y, 2 * (X + 1) @ (X + 1).T)
    assert result == "done" and plan.summary["launches"] >= 1
    with pytest.raises(ZeroDivisionError):
        device.record(lambda: 1 / 0)


SCALE = """
KERNEL scale(INPUT(float, x), global float* y, local float* stage, float factor, long count) {
    OPEN(x);
    stage[local_index()] = factor + SHIFT;
    if (global_index() < count) y[global_index()] = x[global_index()] * stage[local_index()];
}"""


def test_a_kernel_of_ones_own_is_launched_and_tuned(tmp_path):
    device = clprim.Device(profile=tmp_path / "profile.json")
    x, y = clprim.tensor(X, device=device).slice(0, 1, 2), clprim.zeros([3], device=device)
    source = clprim.KernelSource("scale", SCALE, group=[4], choices={"SHIFT": [1, 0]})

    def launch(kernel):
        kernel.launch([1], x, clprim.Pointer(y), clprim.Local(16), 2.0, np.int64(3))
        return y.numpy().tolist()

    assert launch(source.build(device)) == [9, 12, 15]
    with pytest.raises(ZeroDivisionError):
        source.tune(device, lambda kernel: 1 / 0, launch)
    source.tune(device, launch, lambda kernel: launch(kernel) == [6, 8, 10], seconds=60)
    assert source.build(device).defined("SHIFT") == 0


def test_tuning_writes_the_profile(tmp_path):
    device = clprim.Device(profile=tmp_path / "profile.json")
    plan = clprim.Problem({"op": "unary", "fn": "relu", "x": [4096]}).plan(device)
    (result,) = device.tune(plan, seconds=5, accept_noise=True)
    assert result["seconds"] > 0 and "relu" in (tmp_path / "profile.json").read_text()


def test_buffers_pass_to_and_from_pyopencl():
    context = cl.Context([cl.Device.from_int_ptr(clprim.default_device().raw_id)])
    queue = cl.CommandQueue(context)
    device = clprim.Device.from_raw(context.int_ptr, queue.int_ptr)
    theirs = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=X)
    a = clprim.Tensor.from_raw(device, theirs.int_ptr, clprim.Spec("f32", X.shape))
    y, result = clprim.run("gemm", a=a, b=a, trans_b=True), np.empty((2, 2), np.float32)
    cl.enqueue_copy(queue, result, cl.Buffer.from_int_ptr(y.raw_buffer))
    np.testing.assert_array_equal(result, X @ X.T)


def relu_model():
    """ONNX's protobuf for y = Relu(x), with x in f32 [batch, 3]."""

    def field(number, *parts):
        body = b"".join(parts)
        return bytes([number << 3 | 2, len(body)]) + body

    kind = field(2, field(1, b"\x08\x01", field(2, field(1, field(2, b"batch")), field(1, b"\x08\x03"))))
    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Relu"))
    graph = field(7, node, field(11, field(1, b"x"), kind), field(12, field(1, b"y"), kind))
    return b"\x08\x08" + graph + field(8, b"\x10\x11")


def test_onnx(tmp_path):
    (tmp_path / "relu.onnx").write_bytes(relu_model())
    session = clprim.onnx.Session(tmp_path / "relu.onnx")
    assert session.inputs == [("x", "f32", ["batch", 3])] and "Relu" in clprim.onnx.operators()
    np.testing.assert_array_equal(session.run({"x": X - 2})["y"], np.maximum(X - 2, 0))
    with pytest.raises(clprim.InvalidError, match="f64"):
        session.run({"x": X.astype(float)})
    with pytest.raises(clprim.InvalidError):
        clprim.onnx.Session(relu_model()[:-9])


def test_the_guides_examples_run():
    examples = re.findall(r"```python\n(import numpy.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {})  # noqa: S102


def test_the_command():
    def clprim_command(*arguments):
        return subprocess.run([sys.executable, "-m", "clprim", *arguments], capture_output=True, text=True, check=False)

    assert clprim.devices()[0]["name"] in clprim_command("devices").stdout
    refusal = clprim_command("bench", "no-such-file")
    assert refusal.returncode == 2 and "no-such-file" in refusal.stderr


def test_the_stubs_name_all_of_the_module():
    def declared(body):
        named = [getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", "_") for node in body]
        return {name for name in named if not name.startswith("_")}

    def present(holder):
        return {name for name in vars(holder) if not name.startswith("_")}

    stub = ast.parse((Path(clprim.__file__).parent / "_native.pyi").read_text()).body
    assert declared(stub) == present(clprim._native)
    for node in stub:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == present(getattr(clprim._native, node.name))
