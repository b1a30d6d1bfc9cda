"""Large results reuse the memory of freed ones, and behave as if they did not."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import bandloom as bl
from bandloom import _output_pool

SIZE = (1024, 2048)
BYTES = 4 * SIZE[0] * SIZE[1]
KINDS = [np.asarray, torch.from_numpy]


@pytest.fixture(autouse=True)
def fresh_pool(monkeypatch):
    limit = bl.info()["output_pool_limit"]
    # Longer than a stalled machine pauses.
    monkeypatch.setattr(_output_pool, "_SECONDS_KEPT", 30)
    bl.set_output_pool_limit(10 * BYTES)
    bl.empty_output_pool()
    yield
    bl.empty_output_pool()
    bl.set_output_pool_limit(limit)


def result(kind, value=1, size=SIZE):
    return bl.interpolate(kind(np.full((1, 1, 4, 4), value, np.float32)), size)


def address(array):
    return array.data_ptr() if isinstance(array, torch.Tensor) else array.ctypes.data


def held():
    return bl.info()["output_pool_bytes"] // BYTES


@pytest.mark.parametrize("kind", KINDS)
def test_a_freed_result_serves_the_next(kind):
    first = address(result(kind))
    second = result(kind, 2)
    assert (address(second), held()) == (first, 1)
    assert (second == 2).all()


@pytest.mark.parametrize(
    ("kind", "keep", "read"),
    [
        (np.asarray, lambda a: a[0, 0, 3], np.asarray),
        (np.asarray, memoryview, np.asarray),
        (np.asarray, torch.from_numpy, np.asarray),
        (torch.from_numpy, lambda t: t[0, 0, 3], np.asarray),
        (torch.from_numpy, lambda t: t.detach(), np.asarray),
        (torch.from_numpy, lambda t: t.numpy(), np.asarray),
        (torch.from_numpy, lambda t: t.__dlpack__(), torch.from_dlpack),
        (torch.from_numpy, lambda t: t.untyped_storage(), lambda s: torch.empty(0).set_(s)),
    ],
)
def test_memory_that_anything_still_refers_to_is_left_alone(kind, keep, read):
    kept = keep(result(kind))
    assert (result(kind, 2) == 2).all()
    assert (read(kept) == 1).all()


def test_what_autograd_saved_is_left_alone():
    weight = torch.ones((), requires_grad=True)
    loss = (result(torch.from_numpy) * weight).mean()
    result(torch.from_numpy, 2)
    loss.backward()
    assert weight.grad == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda t: None,
        torch.Tensor.numpy,
        lambda t: setattr(t.untyped_storage(), "note", 1),
        torch.Tensor.share_memory_,
        lambda t: t.resize_(3 * BYTES),
        lambda t: t.untyped_storage().resize_(0),
    ],
)
def test_a_tensor_is_like_new_whatever_happened_to_the_last(change):
    change(result(torch.from_numpy))
    tensor = result(torch.from_numpy, 2)
    assert not tensor.is_shared()
    assert not vars(tensor.untyped_storage())
    assert tensor.untyped_storage().nbytes() == BYTES
    assert (tensor.resize_(BYTES)[: BYTES // 4] == 2).all()
    assert tensor.share_memory_().is_shared()


def test_a_tensor_from_inference_mode_does_not_taint_the_next():
    with torch.inference_mode():
        assert result(torch.from_numpy).is_inference()
    assert not result(torch.from_numpy).requires_grad_().is_inference()


def test_the_operators_of_torch_reuse_memory_too():
    x = torch.rand(1, 4, 8, 8).to(memory_format=torch.channels_last).requires_grad_()
    first = address(bl.torch.interpolate(x, (512, 1024)))
    y = bl.torch.interpolate(x, (512, 1024))
    assert address(y) == first
    assert y.is_contiguous(memory_format=torch.channels_last)
    y.sum().backward()
    assert (x.grad == 64 * 128).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_bounds_it(kind):
    bl.set_output_pool_limit(3 * BYTES + 1000)
    results = [result(kind, value) for value in range(6)]
    assert held() == 3
    bl.set_output_pool_limit(0)
    assert [float(each.max()) for each in results] == list(range(6))
    result(kind)
    assert held() == 0


@pytest.mark.parametrize(("size", "error"), [(-1, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_bad_limit_is_refused(size, error):
    with pytest.raises(error, match="size is"):
        bl.set_output_pool_limit(size)


def run(program, **environment):
    start = "import time, numpy as np, bandloom as bl; x = np.ones((1, 1, 4, 4), 'f')\n"
    return subprocess.run(
        [sys.executable, "-c", start + program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_memory_goes_back_by_itself():
    done = run(
        "resident = lambda: int(open('/proc/self/statm').read().split()[1]) * 4096\n"
        "y = bl.interpolate(x, (4096, 4096)); full = resident(); del y\n"
        "while resident() > full - (32 << 20): time.sleep(0.1)\n"
        "print(bl.info()['output_pool_bytes'])"
    )
    assert done.stdout == "0\n"


def test_the_environment_sets_the_limit():
    program = "print(bl.info()['output_pool_limit'])"
    assert run(program, BANDLOOM_POOL_MIB="3").stdout == f"{3 << 20}\n"
    assert "BANDLOOM_POOL_MIB is 'lots'" in run(program, BANDLOOM_POOL_MIB="lots").stderr


def overwrite_in_child(kind):
    sys.exit(0 if held() == 0 and np.all(np.asarray(result(kind, 7)) == 7) else 1)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", KINDS)
def test_a_forked_child_has_a_pool_of_its_own(kind):
    kept = result(kind)
    result(kind)
    child = multiprocessing.get_context("fork").Process(target=overwrite_in_child, args=(kind,))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert (kept == 1).all()


@pytest.mark.parametrize("kind", KINDS)
def test_threads_never_share_a_result(kind):
    def is_own(value):
        mine = result(kind, value)
        time.sleep(0.001)
        return bool((mine == value).all())

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_own, range(60)))
