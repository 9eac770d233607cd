"""What needs a process of its own: gloo, recording, Ctrl-C, forks and the imports."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time

import clprim
import torch

NETWORK = """
import sys, torch, clprim.torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 32)).to("ocl")
x = torch.randn(64, 32).to("ocl")

def train(model, x):
    for _ in range(3):
        model.zero_grad()
        torch.nn.functional.mse_loss(model(x), x).backward()
        for parameter in model.parameters():
            parameter.data.add_(parameter.grad, alpha=-0.5)
    return [parameter.detach().cpu() for parameter in model.parameters()]
"""


def start(*parts, arguments=(), **variables):
    code = "".join(map(textwrap.dedent, parts))
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | variables, text=True, stdout=subprocess.PIPE)


def finish(process):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def test_two_processes_match_one(tmp_path):
    code = """
        import copy, torch.distributed as dist
        rank, folder = int(sys.argv[1]), sys.argv[2]
        alone = train(copy.deepcopy(model), x)
        dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
        # The wrapper must overwrite this with the first process's.
        model[0].bias.data.add_(rank)
        together = train(torch.nn.parallel.DistributedDataParallel(model), x.chunk(2)[rank])
        gathered = [torch.empty(1, device="ocl") for _ in range(2)]
        dist.all_gather(gathered, torch.full((1,), rank + 5.0, device="ocl"))
        assert [part.item() for part in gathered] == [5, 6]

        def normalise(norm, x, dy):
            x = x.clone().requires_grad_()
            y = norm(x)
            return y, *torch.autograd.grad(y, [x, norm.weight, norm.bias], dy), norm.running_mean, norm.running_var

        # The processes' batches differ in size.
        values, dy, own = x.cpu().view(8, 4, 64) + 3, torch.randn(8, 4, 64), [slice(3), slice(3, 8)][rank]
        y, dx, *rest = normalise(torch.nn.BatchNorm1d(4), values, dy)
        ours = normalise(torch.nn.SyncBatchNorm(4).to("ocl"), values[own].to("ocl"), dy[own].to("ocl"))
        for gradient in ours[2:4]:
            dist.all_reduce(gradient)
        torch.testing.assert_close(ours, (y[own], dx[own], *rest), atol=1e-4, rtol=1e-4, check_device=False)
        dist.barrier()
        dist.destroy_process_group()
        torch.save([together, alone], f"{folder}/{rank}.pt")
    """
    processes = [start(NETWORK, code, arguments=[rank, tmp_path], GLOO_SOCKET_IFNAME="lo") for rank in range(2)]
    for rank, process in enumerate(processes):
        finish(process)
        torch.testing.assert_close(*torch.load(tmp_path / f"{rank}.pt"))


def test_a_recording_of_a_script_is_tuned_and_used(tmp_path):
    recording, profile = tmp_path / "problems.jsonl", tmp_path / "profile.json"
    finish(start(NETWORK, "train(model, x)", CLPRIM_RECORD=str(recording)))
    products = [line for line in recording.read_text().splitlines() if json.loads(line)["op"] == "gemm"]
    assert all(map(clprim.Problem, recording.read_text().splitlines()))
    assert products and all(json.loads(line)["calls"] % 3 == 0 for line in products)

    recording.write_text(products[0])
    options = ["--budget", "6s", "--accept-noise", "--profile", profile]
    subprocess.run([sys.executable, "-m", "clprim", "tune", recording, *options], check=True)
    code = "import sys, clprim; print(clprim.Problem(sys.argv[1]).plan(clprim.Device()))"
    assert str(profile) in finish(start(code, arguments=products[:1], CLPRIM_PROFILE=str(profile)))


def test_a_replay_is_seen_by_weights_that_seem_constant():
    code = """
        import torch, clprim.torch
        x, w = torch.ones(64, 512).to("ocl"), torch.ones(512, 512).to("ocl")
        doubling, _ = clprim.torch.device().record(lambda: w.mul_(2))
        before = [torch.nn.functional.linear(x, w) for _ in range(3)]
        doubling.run()
        print(before[-1][0, 0].item(), torch.nn.functional.linear(x, w)[0, 0].item())
    """
    assert finish(start(code)) == "1024.0 2048.0\n"


def test_a_wait_frees_the_interpreter_and_ends_at_ctrl_c():
    code = """
        import os, signal, threading, clprim, pyopencl
        # A shell's background job starts with Ctrl-C ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = clprim.Device()
        never = pyopencl.UserEvent(pyopencl.Context.from_int_ptr(device.raw_context))
        device.wait_for(clprim.Event.from_raw(device, never.int_ptr))
        threading.Timer(0.2, lambda: print("waiting", flush=True)).start()
        try:
            device.synchronize()
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        os._exit(0)
    """
    process = start(code)
    assert process.stdout.readline() == "waiting\n"
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "interrupted\n"


def test_a_forked_child_gets_an_error_and_pytorch_is_not_needed():
    code = """
        import os, sys, clprim
        x = clprim.tensor([1.0])
        assert "torch" not in sys.modules
        if not os.fork():
            try:
                x.numpy()
            except clprim.DeviceError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "spawn" in finish(start(code))


def test_a_pytorch_without_the_hooks_is_refused():
    code = """
        import torch
        del torch._C._acc
        try:
            import clprim.torch
        except ImportError as error:
            print(error)
    """
    assert "needs PyTorch 2.10 or later" in finish(start(code))
