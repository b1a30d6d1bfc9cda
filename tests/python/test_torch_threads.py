"""Calls on torch's tensors run on its threads, wherever those can be used."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

START = """
import os, torch
torch.set_num_threads(2)
x = torch.rand(4, 16, 256, 256)
expected = torch.nn.functional.interpolate(x, 300, mode="bilinear").numpy()
def new_threads(call):
    import bandloom as bl
    bl.set_num_threads(2)
    bl.set_output_pool_limit(0)
    before = len(os.listdir("/proc/self/task"))
    call(bl)
    return len(os.listdir("/proc/self/task")) - before
def resize(bl, x=x):
    y = bl.interpolate(x, 300, mode="bilinear")
    assert abs(torch.as_tensor(y).numpy() - expected).max() < 1e-5
"""


def output_of(program, **environment):
    command = [sys.executable, "-c", START + program]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)


def test_no_operator_starts_threads_of_its_own():
    calls = """
for call in (
    resize,
    lambda bl: bl.ResizePlan(x, (300, 300))(x),
    lambda bl: bl.pixel_shuffle(x, 2),
    lambda bl: bl.matmul(x[0], x[1]),
    lambda bl: bl.conv2d(x, torch.rand(16, 16, 3, 3)),
    lambda bl: bl.upscale(torch.zeros(200, 200, 3, dtype=torch.uint8), 2),
    lambda bl: resize(bl, x.numpy()),
):
    print(new_threads(call), end="")
"""
    assert output_of(calls) == "0000001"


def test_torch_on_one_thread_does_not_hold_us_back():
    assert output_of("torch.set_num_threads(1); print(new_threads(resize))") == "1\n"


def test_a_child_that_was_forked_before_the_import_uses_our_threads():
    forking = "if os.fork() == 0: print(new_threads(resize), flush=True); os._exit(0)\nos.wait()"
    assert output_of(forking) == "1\n"


def test_gnus_runtime_works_in_the_child_of_a_fork_after_our_call():
    runtimes = sorted(Path("/usr/lib").glob("*/libgomp.so.1"))
    if not runtimes:
        pytest.skip("this system has no OpenMP runtime of GNU's")
    program = """
import ctypes, signal
new_threads(resize)
if os.fork() == 0:
    signal.alarm(20)
    everything = ctypes.CDLL(None)
    everything.GOMP_parallel(everything.getpid, None, 2, 0)
    os._exit(0)
print(os.wait()[1])
"""
    assert output_of(program, LD_PRELOAD=str(runtimes[0])) == "0\n"
