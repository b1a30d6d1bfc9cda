"""On a real cluster of this machine alone."""

import os
import signal

import numpy as np
import pytest
from PIL import Image
from support import ROOT, scene

import bandloom as bl

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Ray then listens on loopback, and looks for no other address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import ray

IMAGES = [scene(20 + i % 5, 30 + i % 3, seed=i) for i in range(24)]
MODEL = ROOT / "models/x3.onnx"


@pytest.fixture(scope="module")
def dataset():
    ray.init("local", num_cpus=5, include_dashboard=False, _node_ip_address="127.0.0.1")
    rows = [{"id": i, "image": image} for i, image in enumerate(IMAGES)]
    yield ray.data.from_items(rows, override_num_blocks=8)
    ray.shutdown()


def assert_gives(dataset, expected, column="image"):
    rows = sorted(dataset.take_all(), key=lambda row: row["id"])
    for row, array in zip(rows, expected, strict=True):
        np.testing.assert_array_equal(row[column], array, strict=True)


def test_stages_give_what_one_process_gives(dataset):
    large = bl.ray.upscale(dataset, model=MODEL, workers=1)
    small = bl.ray.resize(large, (40, 50), filter="cubic", workers=1)
    batch = bl.ray.preprocess(small, 32, crop=28, mean=0.5, std=0.2, out_column="x", workers=1)
    batch = batch.materialize()
    expected = [
        bl.resize_image(bl.upscale(i, model=MODEL), (40, 50), filter="cubic") for i in IMAGES
    ]
    assert_gives(batch, expected)
    assert_gives(batch, bl.preprocess(expected, 32, crop=28, mean=0.5, std=0.2), "x")


@pytest.mark.usefixtures("dataset")
@pytest.mark.parametrize("column", ["bytes", "path"])
def test_stages_take_files(column, tmp_path):
    rows = []
    for i, image in enumerate(IMAGES[:6]):
        Image.fromarray(image).save(path := tmp_path / f"{i}.png")
        rows.append({"id": i, "bytes": path.read_bytes(), "path": str(path)})
    options = {"column": column, "out_column": "x", "workers": 1}
    files = ray.data.from_items(rows, override_num_blocks=2)
    assert_gives(
        bl.ray.preprocess(files, (9, 8), **options), bl.preprocess(IMAGES[:6], (9, 8)), "x"
    )
    expected = [bl.resize_image(image, (9, 8)) for image in IMAGES[:6]]
    assert_gives(bl.ray.resize(files, (9, 8), **options), expected, "x")


def test_a_worker_that_is_killed_midway_is_replaced(dataset, tmp_path):
    class Scale:
        """Is asked for its value for each picture, in the worker."""

        def __float__(self):
            with open(tmp_path / "calls", "a") as file:
                print(os.getpid(), bl.get_num_threads(), file=file)
            if len((tmp_path / "calls").read_text().splitlines()) == 10:
                os.kill(os.getpid(), signal.SIGKILL)
            return 2.0

    result = bl.ray.upscale(dataset, Scale(), num_cpus=3, workers=1, batch_size=3)
    assert_gives(result, [bl.upscale(image, 2) for image in IMAGES])
    processes, threads = map(set, np.loadtxt(tmp_path / "calls").T)
    assert (len(processes), threads) == (2, {3})


def test_a_missing_column_is_named(dataset):
    with pytest.raises(Exception, match="column is 'photo', but the dataset has"):
        bl.ray.resize(dataset, (4, 4), column="photo").take_all()
