import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import samples
import scipy.io
import scipy.sparse as sp
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import assert_agrees_with_scipy, run

import bandloom as bl

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

STORED = Path(__file__).parent / "stored"
GENERAL = "%%MatrixMarket matrix coordinate real general\n"
SMALL = GENERAL + "% a comment\n2 3 3\n1 1 1.5\n2 3 -2e0\n1 2 4\n"


def load_text(text, encoding="utf-8", **options):
    Path("m.txt").write_bytes(text.encode(encoding))
    return bl.SparseMatrix.load("m.txt", **options)


def read_smtx(path):
    sizes, offsets, columns = (line.replace(",", " ").split() for line in path.open())
    arrays = np.ones(len(columns)), np.array(columns, int), np.array(offsets, int)
    return sp.csr_array(arrays, (int(sizes[0]), int(sizes[1])))


def test_the_sample_matrices_agree_with_scipy(isa, rng):
    # Rows from empty to nearly full, as in circuits and in layers that were pruned as a whole.
    uneven = sp.csr_array(
        rng.random((300, 517)) * (rng.random((300, 517)) < rng.random((300, 1)) ** 6)
    )
    scipy.io.mmwrite("uneven.mtx", uneven)
    scipy.io.mmwrite("complex.mtx", uneven * 1j)
    lines = [
        f"300, 517, {uneven.nnz}",
        *(" ".join(map(str, a)) for a in (uneven.indptr, uneven.indices)),
    ]
    Path("uneven.smtx").write_text("\n".join(lines) + "\n")
    made = map(Path, ("uneven.mtx", "complex.mtx", "uneven.smtx"))
    for path in [*made, *samples.others("sparse/*/*.*mtx")]:
        matrix = (
            read_smtx(path) if path.suffix == ".smtx" else scipy.io.mmread(path, spmatrix=False)
        )
        if matrix.dtype.kind == "c":
            with pytest.raises(ValueError, match="complex"):
                bl.SparseMatrix.load(path)
            continue
        for columns in (1, 19):
            assert_agrees_with_scipy(bl.SparseMatrix.load(path), matrix.astype("f"), columns)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("field", ["real", "integer", "pattern", "array"])
def test_what_scipy_writes_is_read_as_scipy_reads_it(rng, field, symmetry):
    lower = np.tril(rng.integers(-9, 9, (12, 12)) * (rng.random((12, 12)) < 0.4), -1)
    dense = lower - lower.T if symmetry == "skew-symmetric" else lower + lower.T + np.eye(12)
    if field == "array":
        scipy.io.mmwrite("m.mtx", dense / 4, symmetry=symmetry)
    else:
        scipy.io.mmwrite("m.mtx", sp.coo_array(dense), field=field, symmetry=symmetry)
    expected = sp.coo_array(scipy.io.mmread("m.mtx", spmatrix=False)).toarray()
    np.testing.assert_array_equal(bl.SparseMatrix.load("m.mtx").to_dense(), expected)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SMALL, "utf-8-sig"),
        (SMALL, "utf-16"),
        (SMALL.replace("comment", "café"), "latin-1"),
        (SMALL.replace("\n", "\r\n"), "ascii"),
        (SMALL.replace("\n", "\r"), "ascii"),
        ("\n" + SMALL.replace("\n", " \n\n"), "ascii"),
        (SMALL.replace(" ", "\t").upper().rstrip(), "ascii"),
        (SMALL.replace("-2e0", "-.2D+01").replace(" 4", " +4."), "ascii"),
    ],
)
def test_matrix_market_as_people_save_it(text, encoding):
    assert load_text(text, encoding).to_dense().tolist() == [[1.5, 4, 0], [0, 0, -2]]


def test_smtx_has_ones():
    w = load_text("3, 2, 2\r\n0 1 1 2 \r\n1 0 \r\n")
    assert w.to_dense().tolist() == [[0, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("2 2 1\n1 1 1\n", "line 1: '2 2 1' starts neither"),
        (GENERAL.replace("real", "Complex"), "line 1: the matrix is complex"),
        (GENERAL + "2 2 1\n\n3 1 1\n", "line 4: the row is '3'"),
        (GENERAL + "2 2 1\n1 0 1\n", "line 3: the column is '0'"),
        (GENERAL + "2 2 1\n1 1 1,5\n", "line 3: the value '1,5' is not a number"),
        (GENERAL + "2 2 1\n1 1\n", "line 3: the value is missing"),
        (GENERAL + "2 2 1\n1 1 1e5\n", "line 3: the value 100000 overflows float16"),
        (GENERAL + "2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more than the 1 entries"),
        (GENERAL + "2 2 999999999999\n1 1 1\n", "ends after 1 of 999999999999 entries"),
        (GENERAL + "99999999999 2 0\n", "line 2: the number of rows"),
        (GENERAL.replace("general", "symmetric") + "2 3 0\n", "must be square"),
        ("2, 2, 1\n0 1\n0\n", "line 2: there are 2 row offsets"),
        ("2, 2, 1\n0 1 1\n2\n", "line 3: a column is '2'"),
    ],
)
def test_bad_text_names_the_line(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_text(text, dtype="float16")


def test_a_missing_file_is_an_os_error():
    with pytest.raises(FileNotFoundError, match="absent"):
        bl.SparseMatrix.load("absent")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("sparsity", [0.5, "2:4", 0.995, 1.0])
def test_a_saved_matrix_comes_back_whole(rng, dtype, sparsity):
    w = bl.SparseMatrix(bl.prune(rng.standard_normal((30, 501)), sparsity), dtype=dtype)
    w.save("w.safetensors")
    loaded = bl.SparseMatrix.load(Path("w.safetensors"))
    assert (loaded.dtype, loaded.layout, loaded.nbytes) == (dtype, w.layout, w.nbytes)
    np.testing.assert_array_equal(loaded.to_dense(), w.to_dense())
    with safe_open("w.safetensors", "np") as file:
        assert file.metadata() == {"bandloom_sparse_format_version": "1"}
    assert os.listdir() == ["w.safetensors"]


def test_files_of_version_1_load():
    masked = bl.SparseMatrix.load(STORED / "mask-1.safetensors")
    assert masked.dtype == "bfloat16"
    np.testing.assert_array_equal(masked.to_dense(), np.arange(30).reshape(3, 10) % 3)
    listed = bl.SparseMatrix.load(STORED / "csr-1.safetensors")
    assert (listed.dtype, listed.shape) == ("float16", (2, 100000))
    assert [part.tolist() for part in listed.to_csr()] == [[0, 0, 2], [7, 99999], [0.5, -3]]
    pickled = pickle.loads((STORED / "matrix-1.pickle").read_bytes())
    np.testing.assert_array_equal(pickled.to_dense(), masked.to_dense())


@pytest.mark.parametrize("name", ["mask-1.safetensors", "csr-1.safetensors"])
def test_no_damage_goes_unnoticed(name):
    whole = (STORED / name).read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole))]
    for damaged in [*flipped, *(whole[:i] for i in range(len(whole))), whole + b"\0"]:
        Path("w").write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot read"):
            bl.SparseMatrix.load("w")


def test_a_later_version_is_refused_by_name():
    tensors = load_file(STORED / "csr-1.safetensors")
    save_file(tensors, "w", {"bandloom_sparse_format_version": "2"})
    with pytest.raises(ValueError, match="format version '2'"):
        bl.SparseMatrix.load("w")


def test_values_in_a_pattern_are_ignored():
    Path("m.mtx").write_text("%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2 7\n")
    assert bl.SparseMatrix.load("m.mtx").to_dense().tolist() == [[0, 1]]


def test_the_program_packs_and_describes_a_matrix():
    Path("m.mtx").write_text(SMALL)
    assert run("sparse", "pack", "m.mtx", "w.safetensors").returncode == 0
    assert run("sparse", "pack", "m.mtx", "w.safetensors", "--dtype", "f16", "-f").returncode == 0
    w = bl.SparseMatrix.load("w.safetensors")
    assert (w.dtype, w.to_dense().tolist()) == ("float16", [[1.5, 4, 0], [0, 0, -2]])
    shown = run("sparse", "info", "w.safetensors").stdout
    assert all(
        part in shown for part in ("sparsity 50%", w.layout, f"{w.nbytes} bytes", "of dense")
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["pack", "bad.mtx", "kept", "--force"], 1, "line 2"),
        (["pack", "m.mtx", "kept"], 1, "'kept' exists; --force"),
        (["pack", "m.mtx", "absent/w"], 1, "cannot write"),
        (["pack", "m.mtx", "m.mtx"], 2, "is the input"),
        (["pack", "m.mtx", "kept", "--dtype", "i8"], 2, "--dtype"),
        (["info", "absent"], 1, "absent"),
        ([], 2, "subcommand"),
    ],
)
def test_a_failed_command_changes_no_file(arguments, status, message):
    files = {"m.mtx": SMALL, "bad.mtx": GENERAL + "x", "kept": "old"}
    for name, text in files.items():
        Path(name).write_text(text)
    result = run("sparse", *arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert {name: Path(name).read_text() for name in os.listdir()} == files
