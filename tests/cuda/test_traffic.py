"""What the untuned plans of the main cases would ask of an emulated H100's memory."""

import emulated
import pytest
import torch
from emulated import CudaTensor

from bandloom import testing
from bench.gpu.cases import RESIZES
from bench.gpu.product_cases import CONVOLUTIONS, MATMULS, SPARSE

# These bounds are in docs/cuda.md.
MOST_BYTES = 1.3
MOST_SECTORS = 2.5
MOST_WAVEFRONTS = 2.0
# The kernel for very sparse matrices picks single elements of x, which stays in the cache.
MOST_GATHERED_SECTORS = 3.0


def untouched(shape, dtype):
    return torch.zeros(1, dtype=dtype).new_empty(shape).as_subclass(CudaTensor)


@pytest.mark.parametrize("case", RESIZES, ids=lambda case: case.name)
def test_a_main_kernel_moves_little_more_than_it_must(case, monkeypatch):
    stream = emulated.new_stream()
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: stream, raising=False)
    work = case.make(untouched, 1)
    result = work.ours(*work.operands)
    with emulated.counting(most_blocks=40) as counts:
        emulated.synchronize(stream)
    CudaTensor.allocated.clear()
    moved = counts.bytes / (result.nbytes + sum(operand.nbytes for operand in work.operands))
    sectors = counts.sectors / counts.least_sectors
    wavefronts = counts.wavefronts / counts.least_wavefronts if counts.wavefronts else 1
    print(f"{case.name} {case.description}: {moved:.2f} {sectors:.2f} {wavefronts:.2f}")
    assert counts.launches == 1
    assert 0.9 < moved <= MOST_BYTES
    assert sectors <= MOST_SECTORS
    assert wavefronts <= MOST_WAVEFRONTS


@pytest.mark.parametrize(
    "case", [*MATMULS[:2], MATMULS[4], *CONVOLUTIONS, *SPARSE], ids=lambda case: case.name
)
def test_a_product_is_coalesced_and_nearly_free_of_conflicts(case):
    """Its blocks share their operands through the L2 cache, so its bytes tell nothing."""
    work = case.make(lambda shape, dtype: torch.empty(shape, dtype=dtype).uniform_(-1, 1), 4)
    with testing.backend("cuda"), emulated.counting(most_blocks=4) as counts:
        work.ours(*work.operands)
    sectors = counts.sectors / counts.least_sectors
    wavefronts = counts.wavefronts / counts.least_wavefronts if counts.wavefronts else 1
    print(f"{case.name} {case.description}: {sectors:.2f} {wavefronts:.2f}")
    assert sectors <= (MOST_GATHERED_SECTORS if case.name == "W5" else MOST_SECTORS)
    assert wavefronts <= MOST_WAVEFRONTS
