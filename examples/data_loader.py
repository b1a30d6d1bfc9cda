"""Feeds a training loop from a folder of JPEGs, by torchvision and by Bandloom, and times both.

The folder has a subfolder for each class. Both loaders give the same batches.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from bandloom.torch import collate

TRANSFORM = v2.Compose(
    [
        v2.RandomResizedCrop(224),
        v2.RandomHorizontalFlip(),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


def loaders(folder: Path, workers: int) -> dict[str, DataLoader[Any]]:
    options: dict[str, Any] = {
        "batch_size": 64,
        "shuffle": True,
        "num_workers": workers,
        "persistent_workers": workers > 0,
    }
    return {
        "torchvision": DataLoader(ImageFolder(folder, TRANSFORM), **options),
        # The dataset gives paths, and the transform moves into `collate_fn`.
        "bandloom": DataLoader(
            ImageFolder(folder, loader=str), collate_fn=collate(TRANSFORM), **options
        ),
    }


def epoch(loader: DataLoader[Any]) -> int:
    return sum(len(targets) for _, targets in loader)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    for name, loader in loaders(arguments.folder, arguments.workers).items():
        epoch(loader)
        began = time.perf_counter()
        print(f"{name}: {epoch(loader) / (time.perf_counter() - began):.0f} images a second")


if __name__ == "__main__":
    main()
