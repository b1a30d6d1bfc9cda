"""The kernels' traces are clean, and each check finds a fault that is planted in one."""

import re
from functools import cache, partial

import ml_dtypes
import numpy as np
import pytest
from cycles import cycles_of
from instructions import FaultError
from replay import Replay
from traces import trace_of, ways_of

import bandloom as bl
from bandloom import testing


def matmul(m, k, n, dtype=np.float16):
    a, b, bias = np.ones((m, k), dtype), np.ones((k, n), dtype), np.ones(n, dtype)
    return partial(bl.matmul, a, b, bias=bias, activation="leaky_relu")


def resize(shape, size, dtype=np.float16, **options):
    return partial(bl.resize, np.ones(shape, dtype), size, **options)


CALLS = {
    "a long product": matmul(300, 1200, 140),
    "a product in f32": matmul(129, 77, 257, np.float32),
    "one row": matmul(1, 3, 1, ml_dtypes.bfloat16),
    "many tiles": matmul(900, 20, 130),
    "an enlargement": resize((1, 3, 70, 150), (141, 301)),
    "a shrink": resize((2, 1, 300, 600), (31, 47), ml_dtypes.bfloat16, filter="lanczos3"),
    "a volume": resize((1, 2, 9, 20, 30), (14, 33, 17), np.float32),
    "long rows": resize((1, 1, 3, 5000), (4, 9000)),
    "a large shuffle": partial(bl.pixel_shuffle, np.ones((1, 27, 50, 70), np.float16), 3),
}


@pytest.mark.parametrize("cores", [1, 5])
@pytest.mark.parametrize("name", CALLS)
def test_every_way_has_a_clean_trace(name, cores):
    for way in ways_of(CALLS[name]).values():
        assert Replay(trace_of(way, cores)).cycles > 0


@pytest.mark.parametrize("operator", ["resize", "pixel_shuffle", "matmul", "spmm"])
def test_the_seeded_problems_have_clean_traces(operator):
    problems = [testing.problem(operator, seed) for seed in range(25)]
    for seed, problem in enumerate(problems):
        if "tanh" not in problem.description:
            assert Replay(trace_of(problem.run, 1 + seed % 4)).cycles > 0


@cache
def clean_trace():
    return trace_of(matmul(900, 200, 50), cores=2)


def changed(name, place, change):
    """In the first such line, whose arguments count from 0."""

    def replace(found):
        words = found[0].split()
        words[place + 2] = str(change(int(words[place + 2])))
        return " ".join(words)

    return lambda text: re.sub(rf"^{name}.*", replace, text, count=1, flags=re.MULTILINE)


def without(pattern, count=0):
    return lambda text: re.sub(rf"^{pattern}\n", "", text, count=count, flags=re.MULTILINE)


def with_one_target(text):
    first = re.search(r"copy_ubuf_to_gm\S* \d+ (\d+)", text)[1]
    before, after = text.split("core 0 1 0\n")
    moved = re.sub(r"(copy_ubuf_to_gm\S* \d+) \d+", rf"\1 {first}", after, count=1)
    return f"{before}core 0 1 0\n{moved}"


FAULTS = {
    "past the buffer": (changed("vmuls", 0, lambda at: at + (120 << 10)), "outside of UB"),
    "past L1": (changed("copy_gm_to_cbuf", 0, lambda at: at + (500 << 10)), "outside of L1"),
    "past L0C": (changed("mad", 0, lambda at: at + (100 << 10)), "outside of L0C"),
    "past an array": (changed("copy_gm_to_cbuf", 7, lambda _: 60000), "outside of global"),
    "misaligned": (changed("vmuls", 0, lambda at: at + 4), "misaligned"),
    "overlapping tiles": (changed("vlrelu", 0, lambda at: at + 4096), "tiles overlap"),
    "the stride of L1": (changed("set_fmatrix", 0, lambda rows: rows - 16), "layout: L1"),
    "a tile that is not compact": (changed("img2colv2_cbuf_to_cb", 2, lambda _: 128), "wider"),
    "the stride of sums": (changed("copy_matrix_cc", 3, lambda bits: bits + 16), "layout: sums"),
    "no wait for a load": (without(r"\w+_flag 0 3 2 2"), "hazard in L1"),
    "no wait for a product": (without(r"\w+_flag 0 5 0 2"), "hazard in L0C"),
    "a buffer refilled early": (without(r"\w+_flag 0 5 2 [01]"), "hazard in L0[AB]"),
    "no barrier": (without("pipe_barrier 0 1"), "hazard in UB"),
    "a slot refilled early": (without("(await 0|tell 0 3) 1"), "hazard in global memory"),
    "two cores on one place": (with_one_target, "hazard between groups"),
    "a slot read early": (without("(await 0|tell 0 0) 0"), "never written|hazard in global"),
    "a lost signal": (without("tell 0 0 0", 1), "hazard|never written|wait for each other"),
    "a flag left raised": (lambda t: t.replace("end 0", "set_flag 0 1 3 3\nend 0"), "left raised"),
    "a lost store": (without("copy_ubuf_to_gm.*", 1), "result was never written"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(name):
    plant, message = FAULTS[name]
    with pytest.raises(FaultError, match=message):
        Replay(plant(clean_trace()))


@pytest.mark.parametrize("side", [4, 16, 64, 200])
@pytest.mark.parametrize("scale", [0.3, 2])
def test_the_chosen_path_is_near_the_faster(side, scale):
    size = (max(int(side * scale), 1),) * 2
    ways = ways_of(resize((1, 8, side, side), size))
    cycles = {name: cycles_of(way, cores=1) for name, way in ways.items()}
    # The planner does not model the few hundred cycles in which a launch fills its pipes.
    assert cycles["untuned"] <= 1.3 * min(cycles.values()) + 300, cycles
