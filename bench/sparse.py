"""The suites of the sparse product. Our own dense kernel counts as a peer here."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import cycle

import torch
import torch.nn.functional as F

import bandloom as bl
from bench import draws
from bench.cases import Spmm, random_tensor, short_name
from bench.operands import as_numpy, checked, copies_beyond_cache, operands
from bench.peers import Way
from bench.product_peers import copies_of, matmul_ways
from bench.report import Row
from bench.settings import Settings
from bench.sparse_peers import csr_ways
from bench.timing import QUICK, THOROUGH, Call, Pace, cpu_milliseconds, race

SHAPES = {"S1": (11008, 4096), "S2": (4096, 4096)}
ZEROS: dict[str, float | str] = {
    "50": 0.5,
    "2:4": "2:4",
    "70": 0.7,
    "80": 0.8,
    "90": 0.9,
    "95": 0.95,
}
COLUMNS = (1, 4, 16, 128, 512)
FEW_COLUMNS = (1, 4, 8, 12, 16, 32, 64)
_WITHOUT_EXTRAS = Pace(rounds=4)
_ACTIVATION = "leaky_relu"


def _sums(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """Of the last tokens."""
    return x[-4:].double() @ w.double().T


def _dense_calls(
    w: torch.Tensor, x: torch.Tensor, copies: int, threads: int, pace: Pace
) -> dict[str, Call]:
    """`x` is (tokens, K). Their times do not depend on the zeros."""
    out = random_tensor((len(x), len(w)), w.dtype)
    left, result = as_numpy(x), as_numpy(out)
    rows, columns = cycle(copies_of(w, copies)), copies_of(w.T, copies)
    packed = cycle([bl.PackedMatrix(b) for b in columns])
    ours = partial(bl.matmul, activation=_ACTIVATION)
    ways = [
        Way("dense/packed", lambda: ours(left, next(packed), out=result), lambda _: out),
        Way("dense/rows", lambda: ours(left, next(rows).T, out=result), lambda _: out),
        Way("torch", lambda: F.leaky_relu_(F.linear(x, next(rows)))),
        *matmul_ways(x, columns, out, threads),
    ]
    calls = checked(ways, out, F.leaky_relu(_sums(x, w)), w.dtype)
    if pace is not THOROUGH:
        return calls
    a, b = operands(x.shape, w.T.shape, torch.uint8)
    quantised = cycle([bl.PackedMatrix(b) for _ in range(copies * w.itemsize)])
    levels, sums = a.numpy(), random_tensor(out.shape).numpy()
    return calls | {"int8": lambda: ours(levels, next(quantised), out=sums)}


class Pruned:
    """A pruned matrix, with the copies that the contenders rotate through."""

    def __init__(self, w: torch.Tensor, leaves_cache: bool) -> None:
        self.w, self.leaves_cache = w, leaves_cache
        first = bl.SparseMatrix(w)
        count = copies_beyond_cache(first.nbytes) if leaves_cache else 1
        csr = first.to_csr()
        self.copies = [first, *(bl.SparseMatrix.from_csr(*csr, w.shape) for _ in range(count - 1))]

    def calls(self, x: torch.Tensor, threads: int) -> dict[str, Call]:
        w, turns = self.w, cycle(self.copies)
        sums = _sums(x, w)
        across = copies_of(x.T, 1)[0]
        out = random_tensor((len(x), len(w)), w.dtype)
        out_across = random_tensor((len(w), len(x)), w.dtype)
        tokens, columns, y, y_across = map(as_numpy, (x, across, out, out_across))
        ways = [
            Way(
                "bandloom",
                lambda: bl.sparse_linear(tokens, next(turns), activation=_ACTIVATION, out=y),
                lambda _: out,
            ),
            Way(
                "columns",
                lambda: bl.spmm(next(turns), columns, activation=_ACTIVATION, out=y_across),
                lambda _: out_across.T,
            ),
        ]
        calls = checked(ways, out, F.leaky_relu(sums), w.dtype)
        if w.dtype == torch.float32:
            # MKL is spared the activation.
            peers = list(csr_ways(w, across, len(self.copies), threads))
            calls |= checked(peers, out, sums, w.dtype)
        return calls

    def describe(self, x: torch.Tensor) -> str:
        packed = self.copies[0]
        sizes = "x".join(map(str, (*packed.shape, len(x))))
        zeros = "2:4" if packed.layout == "2:4" else f"{packed.sparsity:.0%} zeros"
        return f"{sizes} {short_name(x.dtype)} {zeros}" + " in cache" * (not self.leaves_cache)

    def costs(self, x: torch.Tensor, call: Call) -> str:
        """The bytes moved are the least: the matrix, x and y, once each."""
        moved = self.copies[0].nbytes + x.nbytes + len(x) * len(self.w) * x.itemsize
        return f"{moved / 1e6:.3g} MB, {cpu_milliseconds(call):.3g} CPU ms"


def _rows(
    matrices: Mapping[str, Pruned],
    columns: int,
    leaves_cache: bool,
    threads: int,
    pace: Pace = THOROUGH,
) -> Iterator[Row]:
    """One race for matrices of one shape."""
    w = next(iter(matrices.values())).w
    x = random_tensor((columns, w.shape[1]), w.dtype).sub_(0.5)
    dense = _dense_calls(w, x, copies_beyond_cache(w.nbytes) if leaves_cache else 1, threads, pace)
    calls = dict(dense)
    for case, matrix in matrices.items():
        for name, call in matrix.calls(x, threads).items():
            peer, slash, set_up = name.partition("/")
            calls[f"{peer} {case}{slash}{set_up}"] = call
    times = race(calls, pace)
    for case, matrix in matrices.items():
        own = {
            name.split()[0]: ms for name, ms in times.items() if name.split()[1:] in ([], [case])
        }
        note = "" if pace is not THOROUGH else matrix.costs(x, calls[f"bandloom {case}"])
        yield Row(f"{case}-{columns}", matrix.describe(x), own, note=note)


def _weights(shape: tuple[int, int], dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape).to(dtype)


def listed(dtype: torch.dtype, settings: Settings) -> Iterator[Row]:
    """A case such as S1-16 is a shape and a number of columns, at every sparsity."""
    for name, shape in SHAPES.items():
        wanted = [n for n in COLUMNS if settings.wants(name) or settings.wants(f"{name}-{n}")]
        if wanted:
            w = _weights(shape, dtype)
            matrices = {f"{name}-{key}": Pruned(bl.prune(w, ZEROS[key]), True) for key in ZEROS}
            for columns in wanted:
                yield from _rows(matrices, columns, True, settings.threads)


def few_columns(settings: Settings) -> Iterator[Row]:
    """S2 at 70% zeros, where the products of the non-zeros take over from expanding the weights."""
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        matrix = Pruned(bl.prune(_weights(SHAPES["S2"], dtype), 0.7), True)
        for columns in FEW_COLUMNS:
            yield from _rows(
                {short_name(dtype): matrix}, columns, True, settings.threads, _WITHOUT_EXTRAS
            )


def files(settings: Settings) -> Iterator[Row]:
    """In f32, with random values in each file's pattern. These small layers stay in cache."""
    paths = sorted(settings.matrices.glob("*.smtx"))
    if not paths:
        print(f"skipped: {settings.matrices} has no .smtx file")
    for path in paths:
        if settings.wants(path.stem):
            pattern = torch.from_numpy(bl.SparseMatrix.load(path).to_dense())
            matrices = {
                path.stem.replace(" ", "_"): Pruned(pattern * torch.randn_like(pattern), False)
            }
            for columns in (1, 16, 128):
                yield from _rows(matrices, columns, False, settings.threads, QUICK)


def pruned(case: Spmm) -> Pruned:
    w = bl.prune(_weights((case.rows, case.depth), case.dtype), case.zeros)
    return Pruned(w, case.leaves_cache)


def random_shapes(settings: Settings) -> Iterator[Row]:
    for case in draws.drawn(draws.spmm, settings):
        matrices = {case.name: pruned(case)}
        yield from _rows(matrices, case.columns, case.leaves_cache, settings.threads, QUICK)


def packing(settings: Settings) -> Iterator[Row]:
    for dtype in (torch.bfloat16, torch.float32):
        dense = _weights(SHAPES["S1"], dtype)
        for key, zeros in ZEROS.items():
            w = bl.prune(dense, zeros)
            packed = bl.SparseMatrix(w)
            calls: dict[str, Call] = {
                "bandloom": partial(bl.SparseMatrix, w),
                "from_csr": partial(bl.SparseMatrix.from_csr, *packed.to_csr(), w.shape),
            }
            if settings.wants(f"S1-{key}"):
                yield Row(
                    f"S1-{key}", packed.explain().splitlines()[0], race(calls, Pace(rounds=2))
                )
