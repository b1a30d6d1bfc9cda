import pickle

import numpy as np
import pytest
import torch
from encoded import by_pillow, encoded
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import bandloom as bl
from bandloom.torch import collate

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")
SIZES = [(203, 317), (150, 99), (77, 77), (61, 240)]
FILES = [encoded(kind, size) for kind in ("4:2:0", "progressive", "grey") for size in SIZES]
BICUBIC = v1.InterpolationMode.BICUBIC
CHAINS = {
    "evaluation": lambda t: [t.Resize(64), t.CenterCrop(57)],
    "training": lambda t: [t.RandomResizedCrop(48), t.RandomHorizontalFlip()],
    "a crop after a flip": lambda t: [
        t.Resize(70, BICUBIC),
        t.RandomVerticalFlip(),
        t.RandomCrop(61),
        t.RandomHorizontalFlip(0.8),
        t.CenterCrop((40, 51)),
    ],
    "flips first": lambda t: [t.RandomHorizontalFlip(), t.RandomCrop(60), t.Resize((33, 90))],
    "padding": lambda t: [t.RandomCrop(60, padding=(4, 9, 1, 2), fill=7), t.RandomHorizontalFlip()],
    "if needed": lambda t: [t.Resize(40), t.RandomCrop(64, padding=3, pad_if_needed=True)],
    "a long side": lambda t: [t.Resize(50, max_size=71), t.CenterCrop(64)],
}


def assert_same(transform, samples, theirs):
    torch.manual_seed(1)
    wanted = torch.stack([transform(image) for image in theirs])
    state = torch.get_rng_state()
    torch.manual_seed(1)
    torch.testing.assert_close(collate(transform)(samples), wanted, rtol=0, atol=2e-6)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("name", CHAINS)
def test_it_draws_the_same_numbers_and_gives_the_same_levels(name, t):
    transform = t.Compose([*CHAINS[name](t), t.ToTensor(), t.Normalize([0.4, 0.5, 0.6], [0.2] * 3)])
    assert_same(transform, FILES, map(by_pillow, FILES))


@pytest.mark.parametrize("name", CHAINS)
def test_tensors_get_the_levels_of_tensors(name):
    tensors = [v2.functional.pil_to_tensor(by_pillow(data)) for data in FILES]
    assert_same(v2.Compose(CHAINS[name](v2)), tensors, tensors)
    transform = v2.Compose([v2.ToImage(), *CHAINS[name](v2), v2.ToDtype(torch.float32, scale=True)])
    assert_same(transform, FILES, map(by_pillow, FILES))


def test_grey_pil_images_stay_grey():
    images = [by_pillow(data, "L") for data in FILES]
    assert_same(
        v1.Compose([v1.Resize((28, 28)), v1.ToTensor(), v1.Normalize([0.1], [0.3])]), images, images
    )


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([v2.ColorJitter(0.1)], "ColorJitter"),
        ([v1.Resize(9), v1.Resize(8)], "only once"),
        ([v1.ToTensor(), v1.Resize(8)], "before the conversion"),
        ([v2.ToDtype(torch.float32)], "scaled"),
        ([v1.RandomCrop(8, 2, padding_mode="reflect")], "constant"),
        ([abs], "abs"),
        ([v1.ToTensor(), v1.Normalize(0.5, 0.5), v1.CenterCrop(8)], "before Normalize"),
    ],
)
def test_it_names_what_it_cannot_take(steps, named):
    with pytest.raises(ValueError, match=named):
        collate(v1.Compose(steps))


def test_a_mask_is_not_left_behind_in_silence():
    with pytest.raises(ValueError, match="Mask"):
        collate(v2.Resize((8, 8)))([(FILES[0], tv_tensors.Mask(torch.zeros(203, 317)))])


def test_a_bad_file_takes_its_target_along():
    samples = [(b"", 0), (FILES[0], 1), (FILES[0][:2000], 2), (FILES[1], 3)]
    reported = {}
    batch, targets = collate(v2.Resize((8, 8)), on_error=reported.__setitem__)(samples)
    assert (len(batch), targets.tolist(), list(reported)) == (2, [1, 3], [0, 2])
    with pytest.raises(ValueError, match="image 0"):
        collate(v2.Resize((8, 8)))(samples)


class Samples:
    def __len__(self):
        return len(FILES)

    def __getitem__(self, index):
        return FILES[index], bl.get_num_threads()


@pytest.mark.filterwarnings("ignore:This process")
def test_a_loaders_workers_have_one_thread(monkeypatch):
    monkeypatch.delenv("BANDLOOM_NUM_THREADS", raising=False)
    function = pickle.loads(pickle.dumps(collate(v2.Resize((20, 30)))))
    [(batch, threads)] = DataLoader(Samples(), len(FILES), num_workers=1, collate_fn=function)
    assert torch.equal(batch, function(FILES))
    assert set(threads.tolist()) == {1}


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_numpy_arrays_have_their_channels_last(mode):
    arrays = [np.array(by_pillow(data, mode)) for data in FILES]
    steps = [v2.ToImage(), v2.RGB(), v2.RandomResizedCrop(30, interpolation=Image.BICUBIC)]
    assert_same(v2.Compose(steps), arrays, arrays)


def test_it_guesses_no_channels_and_overlooks_no_mask():
    function = collate(v2.Resize((8, 8)))
    with pytest.raises(ValueError, match="the shapes"):
        function([by_pillow(FILES[0], "L"), FILES[0]])
    with pytest.raises(ValueError, match="Mask"):
        function([(FILES[0], {"masks": tv_tensors.Mask(torch.zeros(203, 317))})])


@pytest.mark.parametrize("bad", [b"", FILES[0][:2000]], ids=["header", "pixels"])
def test_a_batch_of_only_bad_files_is_empty(bad):
    reported = {}
    batch, targets = collate(v2.Resize((8, 8)), on_error=reported.__setitem__)([(b"", 0), (bad, 1)])
    assert (len(batch), len(targets)) == (0, 0)
    assert str(reported[1]).startswith("image 1: cannot read")
