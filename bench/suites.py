"""What is measured. A suite yields one row of times per case."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch

from bench import (
    architectures,
    from_files,
    in_torch,
    models,
    products,
    release,
    resizes,
    short_calls,
    shrinking,
    shuffles,
    sparse,
    surroundings,
    tuning,
    upscaling,
)
from bench.cases import BYTE_CASES, FLOAT_CASES, PERIODIC_CASES, TINY_CASE
from bench.report import Row
from bench.settings import Settings


@dataclass(frozen=True)
class Suite:
    title: str
    rows: Callable[[Settings], Iterator[Row]]
    default_allocator: bool = False
    keeps_spinning: bool = False
    also_on_one_thread: bool = True
    # It is on no page of an instruction set.
    only_by_name: bool = False


_TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16, "int8": torch.uint8}
_floats = partial(resizes.listed, FLOAT_CASES)
SUITES = {
    "resize": Suite("Resize", _floats),
    "read": Suite("Resize, then a read of the output", partial(_floats, reads=True)),
    "allocate": Suite(
        "Resize into a new array from the default allocator",
        partial(_floats, allocates=True),
        default_allocator=True,
    ),
    "new-outputs": Suite(
        "Large new outputs against out=",
        surroundings.new_outputs,
        default_allocator=True,
        only_by_name=True,
    ),
    "beside-torch": Suite(
        "Right after an operator of torch's",
        surroundings.beside_torch,
        keeps_spinning=True,
        also_on_one_thread=False,
        only_by_name=True,
    ),
    "shrink": Suite("Every ratio of shrinking", shrinking.rows, only_by_name=True),
    "release": Suite(
        "Resize beside the last release",
        partial(release.rows, FLOAT_CASES + BYTE_CASES),
        only_by_name=True,
    ),
    "periodic": Suite(
        "Periodic ratios beside the last release",
        partial(release.rows, PERIODIC_CASES),
        only_by_name=True,
    ),
    "call": Suite(
        "The cost of a call",
        partial(resizes.listed, [TINY_CASE], allocates=True),
        also_on_one_thread=False,
    ),
    "short": Suite("Short calls", short_calls.rows, also_on_one_thread=False),
    "bytes": Suite("Resize of u8 pictures", partial(resizes.listed, BYTE_CASES)),
    "pillow": Suite("Pillow's exact numbers, PIL image to PIL image", resizes.pillow_exact),
    "preprocess": Suite("Preprocess", resizes.preprocess),
    "jpeg": Suite("From JPEG bytes to a batch", from_files.batches, only_by_name=True),
    "loader": Suite("A DataLoader", from_files.loader, default_allocator=True, only_by_name=True),
    "thumbnails": Suite(
        "Thumbnails", from_files.thumbnails, default_allocator=True, only_by_name=True
    ),
    "backward": Suite("Backward, through autograd", resizes.backward),
    "shuffle": Suite("Pixel shuffle", shuffles.listed),
    "ladder": Suite("The ladder: R1 by each method", resizes.ladder, also_on_one_thread=False),
    "sweep": Suite("The sweep", resizes.sweep),
    **{
        f"matmul-{name}": Suite(f"Matmul in {name}", partial(products.matmuls, dtype))
        for name, dtype in _TYPES.items()
    },
    **{
        f"conv-{name}": Suite(f"Convolution in {name}", partial(products.convs, dtype))
        for name, dtype in _TYPES.items()
        if name != "f16"
    },
    **{
        f"sparse-{name}": Suite(
            f"Sparse matmul in {name}", partial(sparse.listed, dtype), also_on_one_thread=False
        )
        for name, dtype in _TYPES.items()
        if name != "int8"
    },
    "sparse-few": Suite("Sparse matmul by few columns", sparse.few_columns, only_by_name=True),
    "sparse-files": Suite("Sparse matmul of the files in --matrices", sparse.files),
    "sparse-pack": Suite("Packing a sparse matrix", sparse.packing, also_on_one_thread=False),
    "models": Suite("Models in each precision", models.listed, also_on_one_thread=False),
    "model-files": Suite("The models in --models", models.files, also_on_one_thread=False),
    "model-sizes": Suite("M2 at two sizes", models.sizes, also_on_one_thread=False),
    "upscale": Suite("The built-in x4 model", upscaling.speed, also_on_one_thread=False),
    "upscale-restoring": Suite(
        "Restoring and fast models",
        upscaling.restoring,
        also_on_one_thread=False,
        only_by_name=True,
    ),
    "architectures": Suite(
        "Published architectures", architectures.speed, also_on_one_thread=False, only_by_name=True
    ),
    "upscale-quality": Suite(
        "Built-in models", upscaling.quality, also_on_one_thread=False, only_by_name=True
    ),
    "upscale-memory": Suite("Huge pictures", upscaling.memory, also_on_one_thread=False),
    "torch": Suite("Inside torch models", in_torch.rows, keeps_spinning=True),
    **{
        f"random-{name}": Suite(f"Random problems: {name}", rows, also_on_one_thread=False)
        for name, rows in {
            "resize": resizes.random_shapes,
            "shuffle": shuffles.random_shapes,
            "matmul": products.random_matmuls,
            "conv": products.random_convs,
            "sparse": sparse.random_shapes,
        }.items()
    },
    **{
        f"tuning-{name}": Suite(
            f"Untuned against tuned: {name}", partial(tuning.rows, name), also_on_one_thread=False
        )
        for name in tuning.OPERATORS
    },
    "g8": Suite("The largest matmul", products.largest, also_on_one_thread=False),
}
USUAL_SUITES = [name for name, suite in SUITES.items() if not suite.only_by_name]
