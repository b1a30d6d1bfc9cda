import json
import os
import subprocess
import sys
import time
import warnings
from functools import partial

import numpy as np
import pytest
from support import ROOT, output_of, random_array, run, succeed

import bandloom as bl

X = random_array(0, (8, 16), np.float32)
resize = partial(bl.resize, size=(24, 32), filter="cubic")
explain = partial(bl.explain_resize, size=(24, 32), filter="cubic")
EXPLAIN = "print(bl.explain_resize(np.ones((8, 16), 'f'), (24, 32), filter='cubic'))"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    path = tmp_path / "folder" / "tuning.json"
    monkeypatch.setenv("BANDLOOM_TUNING_CACHE", str(path))
    isa, threads = bl.info()["isa"], bl.get_num_threads()
    yield path
    bl.clear_tuning()
    bl.set_isa(isa)
    bl.set_num_threads(threads)


def python(code):
    command = [sys.executable, "-c", f"import numpy as np, bandloom as bl\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def slow_unless_streamed(x):
    """Gives the search a winner that no noise can hide."""
    if "streamed" not in explain(x):
        time.sleep(0.01)


@pytest.fixture
def stored(cache):
    """The cache of version 1, as if from this CPU."""
    bl.tune(lambda: None)
    data = json.loads((ROOT / "tests/python/stored/tuning-1.json").read_text())
    data["cpu"] = json.loads(cache.read_text())["cpu"]
    cache.write_text(json.dumps(data, indent=1))
    bl.set_isa("scalar")
    bl.set_num_threads(1)
    return data


def test_the_winner_is_followed_here_and_in_later_processes(cache):
    assert "streamed" not in explain(X)
    [report] = bl.tune(slow_unless_streamed, [X.shape])
    assert (report.changes[0].name, report.changes[0].tuned) == ("streaming stores", "yes")
    assert report.tuned_seconds < report.untuned_seconds
    assert report.is_complete
    assert "streaming stores no to yes" in str(report)
    assert "streamed" in explain(X)
    assert "streamed" not in explain(X[:7])
    before = cache.stat().st_mtime_ns
    later = python(EXPLAIN)
    assert ("streamed" in later.stdout, later.stderr) == (True, "")
    assert (cache.stat().st_mtime_ns, list(cache.parent.iterdir())) == (before, [cache])
    bl.clear_tuning()
    assert "streamed" not in explain(X)


def test_results_add_up_and_a_new_one_replaces_the_old(cache):
    bl.tune(slow_unless_streamed, [X])
    bl.clear_tuning()
    bl.tune(slow_unless_streamed, [X[:7]])
    bl.tune(lambda: time.sleep(0.01 * ("streamed" in explain(X[:7]))))
    bl.load_tuning()
    assert ("streamed" in explain(X), "streamed" in explain(X[:7])) == (True, False)


def test_processes_that_tune_at_once_keep_each_others_results(cache):
    code = """
import sys, time, numpy as np, bandloom as bl
def work(x):
    time.sleep(0.01 * ("streamed" not in bl.explain_resize(x, (24, 32), filter="cubic")))
bl.tune(work, [(int(sys.argv[1]), 16)])
"""
    sides = range(5, 9)
    for process in [subprocess.Popen([sys.executable, "-c", code, str(n)]) for n in sides]:
        assert process.wait() == 0
    bl.load_tuning()
    assert all("streamed" in explain(X[:n]) for n in sides)


def test_every_operator_has_candidates(cache):
    a, weight = random_array(0, (40, 40), np.float32), random_array(1, (8, 8, 3, 3), np.float32)
    sparse = bl.SparseMatrix(bl.prune(a, 0.6))
    bl.set_num_threads(2)
    for work, case in [
        (resize, X),
        (partial(bl.pixel_shuffle, factor=2), (1, 8, 16, 16)),
        (bl.matmul, ((40, 40), a)),
        (bl.conv2d, ((1, 8, 20, 20), weight)),
        (bl.spmm, (sparse, a)),
        (ROOT / "models/x2.onnx", (1, 3, 12, 12)),
        (bl.upscale, np.zeros((12, 12, 3), np.uint8)),
    ]:
        [report] = bl.tune(work, [case], save=False)
        assert report.candidates > 0, work
        assert 0 < report.tuned_seconds <= report.untuned_seconds
    assert not cache.parent.exists()


def test_the_time_is_bounded_and_an_error_changes_nothing(cache):
    [report] = bl.tune(slow_unless_streamed, X, max_seconds=1e-6, save=False)
    assert (report.candidates, report.is_complete) == (0, False)

    def fails_late(x):
        if "streamed" in explain(x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bl.tune(fails_late, [X])
    assert "streamed" not in explain(X)
    assert not cache.exists()


def test_unsaved_results_stay_unsaved_and_a_short_search_erases_nothing(cache):
    bl.tune(slow_unless_streamed, [X[:7]], save=False)
    bl.tune(slow_unless_streamed, [X])
    bl.tune(resize, [X], max_seconds=1e-9)
    bl.load_tuning()
    assert ("streamed" in explain(X), "streamed" in explain(X[:7])) == (True, False)


def test_a_torch_module_takes_a_shape():
    import torch

    module = torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1), torch.nn.Upsample(scale_factor=2))
    bl.torch.accelerate(module)
    assert bl.tune(module, (1, 3, 9, 9), save=False)[0].candidates > 0


def test_a_cache_of_version_1_is_followed(stored):
    expected = resize(X)
    bl.load_tuning()
    for words in ("vectors across rows", "strips of 16 columns", "streamed"):
        assert words in explain(X)
    assert np.array_equal(resize(X), expected)
    bl.set_num_threads(2)
    assert ("vectors across rows" in explain(X), "streamed" in explain(X)) == (True, False)


@pytest.mark.parametrize("value", ["", "0", "-1", "9" * 30, "1e9", "no such kernel"])
def test_a_pick_that_is_no_candidate_is_passed_over(cache, stored, value):
    untuned = explain(X)
    for picks in stored["problems"].values():
        picks.update(dict.fromkeys([*picks, "threads", "blocks of rows", "unknown"], value))
    cache.write_text(json.dumps(stored))
    bl.load_tuning()
    assert explain(X) == untuned


def test_the_cache_may_be_saved_again_by_an_editor(cache, stored):
    cache.write_bytes(json.dumps(stored, indent=4).replace("\n", "\r\n").encode("utf-8-sig"))
    bl.load_tuning()
    assert "streamed" in explain(X)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda data: json.dumps(data)[:-9], "damaged"),
        (lambda data: "", "damaged"),
        (lambda data: "[" * 200_000, "damaged"),
        (lambda data: " " * (17 << 20), "over the limit"),
        (lambda data: "[1]", "not a tuning cache"),
        (lambda data: json.dumps(data | {"version": 2}), "version 2"),
        (lambda data: json.dumps(data | {"cpu": "Z80"}), "another CPU, 'Z80'"),
        (lambda data: json.dumps(data | {"problems": {"a": {"b": 1}}}), "damaged"),
    ],
)
def test_a_damaged_or_foreign_cache_is_ignored_and_kept(cache, stored, change, reason):
    bl.load_tuning()
    cache.write_text(text := change(stored))
    with pytest.warns(RuntimeWarning, match=f"tuning.json' is ignored: .*{reason}"):
        bl.load_tuning()
    assert "streamed" not in explain(X)
    assert reason in succeed("info").stderr
    with pytest.warns(RuntimeWarning, match="is now .*tuning.json.old"):
        bl.tune(slow_unless_streamed, [X])
    assert cache.with_suffix(".json.old").read_text() == text
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        bl.load_tuning()
    assert "streamed" in explain(X)


def test_importing_warns_of_a_damaged_cache_and_goes_on(cache):
    cache.parent.mkdir()
    os.mkfifo(cache)
    result = python(EXPLAIN)
    assert "is ignored" in result.stderr
    assert "strips" in result.stdout


def test_the_default_cache_is_named_after_the_cpu(tmp_path):
    command = [sys.executable, "-c", "import bandloom; print(bandloom.info()['tuning_cache'])"]
    path = output_of(*command, env={"HOME": str(tmp_path)}).strip()
    assert path.startswith(f"{tmp_path}/.cache/bandloom/tuning-")
    assert bl.info()["isas"][0].replace("_", "-") in path
    assert output_of(*command, env={"XDG_CACHE_HOME": "/a"}).startswith("/a/bandloom/")
    assert output_of(*command, env={}) == "None\n"


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ((3,), {}, TypeError, "work is a int"),
        ((resize, [X]), {"max_seconds": 0}, ValueError, "max_seconds is 0"),
        ((resize, [X]), {"path": "/proc/no/tuning.json"}, OSError, "cannot write"),
        ((ROOT / "models/x2.onnx", [(X, X)]), {}, ValueError, "1 inputs, but 2"),
    ],
)
def test_wrong_calls(arguments, keywords, error, words):
    with pytest.raises(error, match=words):
        bl.tune(*arguments, **keywords)


def test_the_command_tunes_a_file_as_tensors_and_as_pictures(cache):
    output = succeed("tune", ROOT / "models/x2.onnx", "--size", "16x12").stdout
    assert "on tensors" in output
    assert "on pictures of 16x12" in output
    assert str(cache) in output
    assert json.loads(cache.read_text())["version"] == 1
    assert str(cache) in succeed("info").stdout


def test_the_command_tunes_the_built_in_models_by_default(monkeypatch):
    output = succeed("tune", "--size", "8x8", "--max-seconds", 0.05).stdout
    assert output.count("ms untuned") == 3
    assert run("tune", "--size", "8").returncode == 2
    assert run("tune", "missing.onnx").returncode == 1
    monkeypatch.setenv("BANDLOOM_TUNING_CACHE", "")
    assert "there is no tuning cache" in run("tune").stderr
