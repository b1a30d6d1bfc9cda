import os

import hypothesis
import numpy as np
import pytest
from PIL import Image
from samples import make_models, others
from support import random_array

import bandloom as bl

# Neither the tests nor the programs that they start follow this user's tuning.
os.environ["BANDLOOM_TUNING_CACHE"] = ""
bl.clear_tuning()

# Seeded, so that a run repeats. BANDLOOM_TEST_EFFORT multiplies the number of cases.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(200 * float(os.environ.get("BANDLOOM_TEST_EFFORT", "1"))),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=bl.info()["isas"])
def isa(request):
    before = bl.info()["isa"]
    bl.set_isa(request.param)
    yield request.param
    bl.set_isa(before)


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def upscalers(tmp_path_factory):
    """The paths of ONNX files."""
    made = make_models(tmp_path_factory.mktemp("upscalers"))
    assert len(made) == 9
    return [*made, *others("models/*.onnx")]


@pytest.fixture
def picture(in_an_empty_folder):
    """It is saved as in.png."""
    image = Image.fromarray(random_array(0, (6, 8, 3), np.uint8)).resize((80, 60))
    image.save("in.png")
    return image
