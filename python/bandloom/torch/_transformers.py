"""What loading a checkpoint must know of Hugging Face's transformers."""

import importlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn


def builder(
    folder: Path, dtype: torch.dtype | None, is_compressed: bool
) -> Callable[[], nn.Module]:
    """Of the model that the folder's config.json names."""
    if not (folder / "config.json").is_file():
        raise ValueError(f"{folder} has no config.json, so pass the model, or a function for it")
    library: Any = importlib.import_module("transformers")
    config = library.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    # Whatever the model saves later is no longer in that format.
    for key in ("quantization_config", "compression_config") if is_compressed else ():
        vars(config).pop(key, None)
    if quantised := getattr(config, "quantization_config", None):
        raise ValueError(
            f"{folder} is quantised, by {quantised.get('quant_method')}; that is not read"
        )
    kind: Any = getattr(library, (config.architectures or [""])[0], None)
    if not (isinstance(kind, type) and issubclass(kind, library.PreTrainedModel)):
        raise ValueError(
            f"the architectures of {folder} are {config.architectures}, which transformers does "
            "not have; pass the model, or a function for it"
        )

    def build() -> nn.Module:
        # Buffers that are computed, and never saved, must have the type of the weights.
        chosen = {} if dtype is None else {"dtype": dtype}
        model = kind._from_config(config, **chosen)  # type: ignore[attr-defined]
        if (folder / "generation_config.json").is_file():
            model.generation_config = library.GenerationConfig.from_pretrained(folder)
        built: nn.Module = model.eval()
        return built

    return build


def saved_names(model: nn.Module, keys: Iterable[str]) -> dict[str, str]:
    """From the names that the model may have for a checkpoint's tensors to their keys there.

    transformers saves some models under older names, or without the prefix of their base model.
    """
    names = {key: key for key in keys}
    if not hasattr(model, "base_model_prefix"):
        return names
    try:
        mapping: Any = importlib.import_module("transformers.conversion_mapping")
        changes = mapping.get_model_conversion_mapping(model)
    except ImportError:
        changes = []
    base = model.base_model_prefix
    for key in list(names):
        name = key
        for change in changes:
            if not hasattr(change, "operations"):
                name = change.rename_source_key(name)[0]
        for spelling in (name, f"{base}.{name}", name.removeprefix(f"{base}.")):
            names.setdefault(spelling, key)
    return names


def type_of(model: nn.Module, name: str, dtype: torch.dtype | None) -> torch.dtype | None:
    """Some layers would overflow in 16 bits."""
    kept = list(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    if dtype == torch.float16:
        kept += getattr(model, "_keep_in_fp32_modules", None) or ()
    is_kept = any(re.search(rf"(^|\.){part}(\.|$)", name) for part in kept)
    return torch.float32 if dtype is not None and is_kept else dtype
