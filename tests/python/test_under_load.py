import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import ROOT, output_of, scene

import bandloom as bl

PRELUDE = f"""
import os, resource, numpy as np, bandloom as bl
model = bl.Model({str(ROOT / "models/x2.onnx")!r})
def mebibytes(field):
    line = next(line for line in open("/proc/self/status") if line.startswith(field))
    return int(line.split()[1]) / 1024
"""


def python(code):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]


class Pictures(torch.utils.data.Dataset):
    """Of more sizes than any cache keeps plans for."""

    def __init__(self):
        self.model = bl.Model(ROOT / "models/x2.onnx")
        self.images = [scene(20 + i % 13, 20 + i // 13, seed=i) for i in range(150)]

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        x = bl.preprocess([bl.upscale(self.images[index])], self.images[index].shape[:2])
        return bl.resize(self.model(x), (16, 16))


def test_eight_threads_share_a_model_and_the_caches():
    pictures = Pictures()
    order = np.random.default_rng(0).integers(0, len(pictures), 600)
    expected = [pictures[i] for i in range(len(pictures))]
    with ThreadPoolExecutor(8) as threads:
        for index, result in zip(order, threads.map(pictures.__getitem__, order), strict=True):
            assert np.array_equal(result, expected[index])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader")
def test_a_data_loader_forks_after_the_pool_has_run():
    pictures = Pictures()
    expected = [pictures[i] for i in range(len(pictures))]
    loader = torch.utils.data.DataLoader(
        pictures, 50, num_workers=2, multiprocessing_context="fork", timeout=300
    )
    assert np.array_equal(torch.cat(list(loader)), expected)


def test_memory_stays_flat_over_100_000_calls_of_changing_shapes():
    code = """
    rng = np.random.default_rng(0)
    x = rng.random((1, 3, 64, 64), np.float32)
    weight, packed = bl.PackedConv(x[..., :3, :3]), bl.PackedMatrix(x[0, 0])
    sparse = bl.SparseMatrix(bl.prune(x[0, 0], 0.7))
    def calls(count):
        for i, (h, w, n) in enumerate(rng.integers(3, 64, (count // 5, 3)).tolist()):
            part = x[..., :h, :w]
            bl.interpolate(part, (n, w + n), mode="bicubic")
            bl.conv2d(part, weight)
            bl.matmul(x[0, 0, :h], packed)
            sparse @ x[0, 0, :, :w]
            bl.preprocess([(255 * part[0].T).astype(np.uint8)], n)
            if i % 40 == 0:
                model(part)
                bl.upscale(part[0].T)
        return mebibytes("VmRSS")
    before = calls(20_000)
    print(calls(100_000) - before)
    """
    assert float(output_of(*python(code))) < 8


def test_a_failed_allocation_is_a_memory_error_and_all_goes_on():
    """The address space is cut short by ever less, so that one allocation after another fails."""
    code = """
    x = np.random.default_rng(0).random((1, 3, 300, 400), np.float32)
    matrix = np.resize(x, (900, 900))
    calls = [
        lambda: bl.resize(x, (700, 900), filter="lanczos3"),
        lambda: bl.matmul(matrix, bl.PackedMatrix(matrix)),
        lambda: bl.conv2d(x, matrix[:16, :27].reshape(16, 3, 3, 3)),
        lambda: bl.SparseMatrix(bl.prune(matrix, 0.5)) @ matrix,
        lambda: bl.upscale(x[0].T, 3),
        lambda: model(x),
    ]
    model(x[..., :60, :60])
    unlimited = resource.getrlimit(resource.RLIMIT_AS)
    for call in calls:
        failures, result = 0, None
        while result is None:
            limit = int((mebibytes("VmSize") + failures / 2) * 2**20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, unlimited[1]))
            try:
                result = call()
            except MemoryError:
                failures += 1
            resource.setrlimit(resource.RLIMIT_AS, unlimited)
        assert np.array_equal(result, call())
        print(failures)
    """
    # The allocator then keeps no spare address space.
    spare = {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=65536"}
    failures = list(map(int, output_of(*python(code), env=spare).split()))
    assert len(failures) == 6
    assert min(failures) > 0


@pytest.mark.parametrize(
    "call",
    [
        "bl.resize(np.ones((9, 9)), (10**6, 10**6))",
        "bl.resize(np.ones((9, 9)), (9, 9), filter='gaussian', sigma=1e15)",
        "bl.resize(ones(2**40), 9, filter='cubic', antialias=False, edge='wrap', "
        "coordinates='asymmetric', box=[(0.5, 2**40)])",
        "bl.resize(ones(2**40), 9, filter='nearest', coordinates='tf_crop_and_resize', "
        "box=[(-9, 2**40)])",
        "bl.resize(ones(2**40, 9), (9, 9), antialias=False, coordinates='tf_crop_and_resize', "
        "box=[(2**40 - 9, 1), (0, 9)])",
        "bl.preprocess([np.ones((9, 9, 3), 'B')], 2**40, crop=9, filter='nearest', "
        "like='torchvision')",
        "bl.pixel_shuffle(ones(4, 10**6, 10**6), 2)",
        "bl.matmul(ones(10**6, 1), ones(1, 10**6))",
        "bl.matmul(np.ones((1, 70000), 'B'), np.ones((70000, 1), 'b'))",
        "bl.conv2d(ones(1, 1, 9, 9), ones(1, 1, 3, 3), padding=2**20)",
        "bl.SparseMatrix.from_csr([0], [], [], (2**31, 9))",
        "bl.SparseMatrix.load(file(b'%%MatrixMarket matrix array real general\\n9999999999 9\\n'))",
        "bl.SparseMatrix.load(file((10**9).to_bytes(8, 'little') + b'{', 2**31))",
        "bl.Model(file(b'', 2**32))",
        "model(ones(1, 3, 10**6, 10**6))",
        "bl.upscale(ones(9, 9), 1e7)",
        "bl.set_num_threads(2000)",
    ],
)
def test_input_over_a_limit_is_refused_within_a_second_of_cpu_time(call, tmp_path):
    def file(start, size=0):
        (path := tmp_path / "file").write_bytes(start)
        os.truncate(path, max(size, len(start)))
        return path

    names = {"file": file, "model": bl.Model(ROOT / "models/x2.onnx")}
    names["ones"] = lambda *shape: np.broadcast_to(np.float32(1), shape)
    began = time.thread_time()
    with pytest.raises(ValueError, match=r"limit|too large|must be|from 0 to|over"):
        eval(call, globals() | names)
    assert time.thread_time() - began < 1


def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_call():
    code = """
    import threading, time
    def work():
        while True:
            bl.resize(np.ones((3, 200, 200), "f"), (3, 300, 300))
    threading.Thread(target=work, daemon=True).start()
    time.sleep(0.1)
    print("done")
    """
    assert output_of(*python(code)) == "done\n"


def test_a_child_saves_though_another_thread_was_saving_at_the_fork(tmp_path):
    code = """
    import signal, threading
    matrix = bl.SparseMatrix(np.eye(3))
    def work():
        while True:
            matrix.save("parent")
    threading.Thread(target=work, daemon=True).start()
    for _ in range(30):
        if os.fork() == 0:
            signal.alarm(20)
            matrix.save("child")
            os._exit(0)
        print(os.wait()[1])
    """
    assert output_of(*python(code), cwd=tmp_path).split() == ["0"] * 30


def test_operators_under_torch_use_its_threads_and_their_own_after_a_fork():
    code = """
    import torch
    torch.set_num_threads(2)
    bl.set_num_threads(2)
    x = torch.rand(1, 8, 200, 200).add(1)
    before = len(os.listdir("/proc/self/task"))
    y = bl.torch.interpolate(x, scale_factor=2, mode="bilinear").numpy()
    print(len(os.listdir("/proc/self/task")) - before, flush=True)
    assert np.array_equal(y, bl.interpolate(x.numpy(), scale_factor=2, mode="bilinear"))
    if os.fork() == 0:
        os._exit(not np.array_equal(y, bl.torch.interpolate(x, scale_factor=2, mode="bilinear")))
    print(os.wait()[1])
    """
    assert output_of(*python(code), timeout=120).split() == ["0", "0"]


def test_the_environment_limits_one_allocation():
    code = "try: bl.resize(np.ones((9, 9)), (2000, 2000))\nexcept bl.TooLargeError as e: print(e)"
    assert "may have 16777216" in output_of(*python(code), env={"BANDLOOM_MAX_MIB": "16"})


@pytest.mark.parametrize(
    "call",
    [
        "bl.resize(ones(40000, 1000, 3000), (2, 2), axes=(1, 2), filter='lanczos3')",
        "bl.matmul(ones(3000, 3000000), ones(3000000, 3000))",
        "bl.conv2d(ones(1, 512, 4000, 4000), ones(4, 512, 31, 31))",
        "bl.SparseMatrix(np.tri(9000, dtype='f')[-2000:]) @ ones(9000, 300000)",
        "bl.SparseMatrix(np.broadcast_to(np.float32(0), (100000, 100000)))",
        "bl.prune(ones(20000, 20000), 0.5)",
        "bl.ResizePlan(ones(10_000_000), 7_000_000, filter='lanczos3')",
        "model(ones(1, 3, 9000, 9000))",
        "bl.upscale(ones(30000, 30000, 3), 0.1)",
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_long_call(call, threads):
    """Each would take many seconds.

    User time is counted, which other load does not stretch. System time is left out: a virtual
    machine can take seconds to find the pages of a new output, whoever writes them.
    """
    code = f"""
    import os, signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    bl.set_num_threads({threads})
    ones = lambda *shape: np.broadcast_to(np.float32(1), shape)
    print(flush=True)
    try:
        {call}
    except KeyboardInterrupt:
        print(os.times().user, bl.resize(ones(9, 9), (2, 2)).sum())
    """
    with subprocess.Popen(python(code), stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        start = user_seconds(process)
        while (sent := user_seconds(process)) < start + 0.5:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        stopped, later_result = map(float, process.stdout.read().split())
    assert stopped - sent < 1
    assert later_result == pytest.approx(4)


def user_seconds(process):
    assert process.poll() is None
    with open(f"/proc/{process.pid}/stat") as file:
        fields = file.read().rsplit(")", 1)[1].split()
    return int(fields[11]) / os.sysconf("SC_CLK_TCK")
