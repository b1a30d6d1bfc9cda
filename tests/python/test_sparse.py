import copy
import pickle
import re

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from support import TORCH_ACTIVATIONS, assert_agrees_with_scipy, assert_close_to_range

import bandloom as bl

TYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
STRATEGIES = ["auto", "registers", "indices", "dense_tiles"]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")


def pruned(rng, shape, sparsity, dtype=np.float32):
    return bl.prune(rng.standard_normal(shape).astype(dtype), sparsity)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("sparsity", [0.0, 0.5, "2:4", 0.7, 0.9, 0.99, 1.0])
def test_random_patterns_agree_with_scipy(rng, isa, dtype, sparsity):
    dense = pruned(rng, (203, 332), sparsity, dtype)
    w = bl.SparseMatrix(dense)
    for columns in (1, 5, 16, 70):
        assert_agrees_with_scipy(w, sp.csr_array(dense.astype(np.float64)), columns)


@pytest.mark.parametrize(
    ("sparsity", "layout"), [(0.5, "bitmask"), ("2:4", "2:4"), (0.99, "index_tiles")]
)
def test_the_pattern_chooses_the_layout(rng, sparsity, layout):
    w = bl.SparseMatrix(pruned(rng, (64, 256), sparsity))
    assert w.layout == layout
    assert layout in w.explain()


def test_the_number_of_columns_chooses_the_strategy(rng):
    most, tenth = (bl.SparseMatrix(pruned(rng, (512, 1024), share)) for share in (0.1, 0.9))
    assert "by registers" in most.explain(1)
    assert "by dense_tiles" in most.explain(256)
    assert "by indices" in tenth.explain(256)


def test_every_source_gives_the_same_matrix(rng):
    dense = pruned(rng, (37, 50), 0.8)
    csr, tensor = sp.csr_matrix(dense), torch.from_numpy(dense)
    sources = [dense.tolist(), np.asfortranarray(dense), dense.astype(">f4"), tensor]
    sources += [csr.asformat(name) for name in ("csr", "csc", "coo", "lil", "dok", "bsr")]
    sources += [tensor.to_sparse_csr(), tensor.to_sparse_csc(), tensor.to_sparse()]
    sources += [tensor.to_sparse(1), tensor.to_sparse_bsr((1, 2)), torch.nn.Parameter(tensor)]
    matrices = [bl.SparseMatrix(source) for source in sources]
    for kind in (np.int32, np.int64, np.uint16):
        arrays = csr.indptr.astype(kind), csr.indices.astype(kind), csr.data
        matrices.append(bl.SparseMatrix.from_csr(*arrays, csr.shape))
    for w in [*matrices, pickle.loads(pickle.dumps(matrices[0])), copy.deepcopy(matrices[0])]:
        assert (w.shape, w.dtype, w.nnz) == (dense.shape, "float32", csr.nnz)
        np.testing.assert_array_equal(w.to_dense(), dense)
        for ours, theirs in zip(w.to_csr(), (csr.indptr, csr.indices, csr.data), strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_repeated_columns_are_summed_and_unsorted_ones_sorted():
    w = bl.SparseMatrix.from_csr([0, 5, 9], [1] * 5 + [3, 0, 1, 2], np.arange(9.0), (2, 4))
    assert w.to_dense().tolist() == [[0, 10, 0, 0], [6, 7, 8, 5]]
    assert (w @ np.ones(4, np.float32)).tolist() == [10, 26]


def test_repeated_columns_are_summed_before_they_are_rounded():
    w = bl.SparseMatrix.from_csr([0, 4096], [0] * 4096, np.ones(4096, np.float16), (1, 1))
    assert w.to_dense().item() == 4096


def test_negative_zeros_are_zeros(rng):
    dense = -rng.random((8, 64), np.float32) * np.eye(8, 64, dtype=np.float32)
    assert np.signbit(dense).all()
    assert bl.SparseMatrix(dense).nnz == 8


@pytest.mark.parametrize(
    ("row_ptr", "columns", "values", "shape", "message"),
    [
        ([0, 3, 3, 3], [], [], (3, 0), "ends row 0 at offset 3"),
        ([123, 0], [], [], (1, 4), "starts row 0 at offset 123"),
        ([0, 2, 1], [0, 1], [1, 2], (2, 4), "starts row 1 at offset 2 and ends it at 1"),
        ([0, 1], [0], [1], (2, 4), "for 2 rows it must have 3"),
        ([0, 1, 2], [0, 4], [1, 2], (2, 4), "row 1 has column 4"),
        ([0, 1, 2], [0, -1], [1, 2], (2, 4), "row 1 has column -1"),
        ([0, 1, 2], [0, 2**32], [1, 2], (2, 4), "row 1 has column 4294967296"),
        ([0, 1, 2], [0, 1], [1], (2, 4), "row 1 at offset 2, but col_indices has 2 entries"),
        ([0, 1, 2], [0, 1], [1, 2, 3], (2, 4), "values has 3"),
        ([0, 1, 2], [0, 1], [1, 7e4], (2, 4), "row 1 has the value 70000 in column 1"),
        ([0, 0, 2], [1, 1], [4e4, 4e4], (2, 4), "row 1 has the value 80000"),
        ([0], [], [], (0, 2**31), "from 0 to 2147483647"),
    ],
)
def test_bad_csr_names_the_row(row_ptr, columns, values, shape, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        bl.SparseMatrix.from_csr(row_ptr, columns, values, shape, dtype="float16")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w, x: w @ x[:3], ValueError, "x must be (4, N)"),
        (lambda w, x: w @ x.astype(np.float64), TypeError, "x has type float64"),
        (lambda w, x: bl.spmm(x, x), TypeError, "must be a SparseMatrix"),
        (lambda w, x: bl.spmm(w, x, bias=np.ones(3)), ValueError, "bias"),
        (lambda w, x: bl.spmm(w, x, strategy="fast"), ValueError, "dense_tiles"),
        (lambda w, x: bl.spmm(w, x, out=x), ValueError, "overlaps"),
        (lambda w, x: w @ torch.ones(4, 2, requires_grad=True), ValueError, "gradient"),
        (lambda w, x: bl.SparseMatrix(x.astype(complex)), TypeError, "complex"),
        (lambda w, x: bl.SparseMatrix(x[0]), ValueError, "shape"),
        (lambda w, x: bl.prune(x, 70), ValueError, "from 0 to 1"),
        (lambda w, x: bl.prune(x, "1:4"), ValueError, "'2:4'"),
    ],
)
def test_bad_calls_name_their_cause(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call(bl.SparseMatrix(np.eye(4)), np.ones((4, 2), np.float32))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_float32_x_is_not_narrowed(isa, strategy):
    w = bl.SparseMatrix(np.eye(20), dtype="bfloat16")
    x = np.full((20, 40), 1 + 2**-20, np.float32)
    np.testing.assert_array_equal(bl.spmm(w, x, strategy=strategy), x)


@pytest.mark.parametrize("activation", TORCH_ACTIVATIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_linear_layer_agrees_with_torch(activation, dtype):
    torch.manual_seed(0)
    weight, bias = bl.prune(torch.randn(45, 70).to(dtype), 0.6), torch.randn(45).to(dtype)
    w = bl.SparseMatrix(weight)
    for x in (torch.randn(70), torch.randn(2, 9, 70), torch.randn(9, 2, 140)[..., ::2].mT.mT[::2]):
        sums = torch.nn.functional.linear(x.to(dtype).double(), weight.double(), bias.double())
        y = bl.sparse_linear(x.to(dtype), w, bias, activation=activation)
        assert y.dtype == dtype
        assert_close_to_range(y, TORCH_ACTIVATIONS[activation](sums), sums)


def test_empty_rows_and_very_long_ones(rng, isa):
    dense = pruned(rng, (900, 4000), 0.9995)
    dense[100:700] = 0
    dense[[3, 899]] = rng.standard_normal((2, 4000))
    for columns in (1, 33):
        assert_agrees_with_scipy(bl.SparseMatrix(dense), sp.csr_array(dense), columns)


def test_memory_follows_the_non_zeros(rng):
    side, count = 2_000_000, 100_000
    places = rng.integers(side, size=(2, count))
    matrix = sp.coo_array((np.ones(count, np.float32), places), (side, side)).tocsr()
    w = bl.SparseMatrix(matrix)
    assert w.nbytes < 40 * count
    assert_agrees_with_scipy(w, matrix, 1)


@pytest.mark.parametrize("dtype", TYPES)
def test_seventy_percent_zeros_take_two_fifths_of_the_bytes(rng, dtype):
    dense = pruned(rng, (512, 1024), 0.7, dtype)
    assert 0.3 * dense.nbytes < bl.SparseMatrix(dense).nbytes <= 0.4 * dense.nbytes


@pytest.mark.parametrize("dtype", [*TYPES, np.float64])
def test_prune_drops_the_least_and_of_equal_ones_the_first(rng, dtype):
    a = rng.integers(1, 9, (30, 40)).astype(dtype) * rng.choice([-1, 1], (30, 40)).astype(dtype)
    expected = a.copy()
    expected.flat[np.argsort(abs(a.astype(float)), axis=None, kind="stable")[:840]] = 0
    np.testing.assert_array_equal(bl.prune(a, 0.7), expected)
    assert bl.prune(a, 0.7, out=a) is a
    np.testing.assert_array_equal(a, expected)


def test_prune_keeps_the_two_largest_of_four():
    a = np.array([[1, -4, 3, 2, 5, 6, -7, 1, 9]], np.float32)
    assert bl.prune(a, "2:4").tolist() == [[0, -4, 3, 0, 0, 6, -7, 0, 9]]


@pytest.mark.parametrize("tokens", [1, 8, 20, 64, 10**12])
@pytest.mark.parametrize("zeros", [0.5, "2:4", 0.85, 0.99])
def test_a_layout_for_a_number_of_tokens_is_the_same_matrix(zeros, tokens):
    random = np.random.default_rng(0)
    dense = bl.prune(random.standard_normal((700, 1300), np.float32), zeros)
    w = bl.SparseMatrix(dense).for_tokens(tokens)
    np.testing.assert_array_equal(w.to_dense(), dense)
    x = random.standard_normal((1300, min(tokens, 70)), np.float32)
    np.testing.assert_allclose(w @ x, dense @ x, atol=1e-3)
    if zeros == 0.85 and tokens == 20:
        assert w.layout == "index_tiles"
    with pytest.raises(ValueError, match="at least 1"):
        w.for_tokens(0)
