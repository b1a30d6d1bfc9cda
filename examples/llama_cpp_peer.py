"""llama.cpp as the peer of prune_language_model.py. It needs its programs, and the package gguf."""

import importlib
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

# A child starts with its parent's peak, so a small process stands between.
_REPORT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def _write(gguf: Any, config: Any, weights: dict[str, torch.Tensor], path: Path) -> None:
    """Without a tokenizer, and in transformers' order of rows: enough to quantise and to time."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    for name, weight in weights.items():
        writer.add_tensor(name, weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantised_by_llama_cpp(model: Any, kind: str, tokens: int) -> tuple[float, float, float]:
    """Round the model's weights as llama.cpp does, and time that.

    Returns the tokens a second, the MB of the file, and the peak memory in MB.
    """
    gguf: Any = importlib.import_module("gguf")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    weights = {
        names.get_name(key, [".weight"]): own.detach() for key, own in model.named_parameters()
    }
    with TemporaryDirectory() as folder:
        wide, narrow = Path(folder) / "wide.gguf", Path(folder) / "narrow.gguf"
        _write(gguf, model.config, weights, wide)
        subprocess.run(["llama-quantize", wide, narrow, kind], check=True, capture_output=True)
        for tensor in gguf.GGUFReader(narrow).tensors:
            weights[tensor.name].copy_(
                torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
            )
        flags = ["-p", 0, "-n", tokens, "-t", torch.get_num_threads(), "-o", "json"]
        command = [sys.executable, "-c", _REPORT_PEAK, "llama-bench", "-m", narrow, *flags]
        timed = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
        speed = max(json.loads(timed.stdout)[0]["samples_ts"])
        return speed, narrow.stat().st_size / 1e6, int(timed.stderr.split()[-1]) * 1024 / 1e6
