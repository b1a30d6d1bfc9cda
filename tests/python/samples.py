"""Pictures and models for the tests, which a clone has or makes.

Where a folder of other people's files lies beside the checkout, those are tested too.
"""

from pathlib import Path

import numpy as np
import onnx
import skimage
import torch
import torch.nn.functional as F
from graphs import exported
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from support import ROOT
from torch import nn

PHOTOS = Path(skimage.__file__).parent / "data"
_OTHERS = ROOT.parent / "shared" / "data"


def others(pattern):
    return sorted(_OTHERS.glob(pattern))


def _conv(inputs, outputs, side=3, **options):
    return nn.Conv2d(inputs, outputs, side, **{"padding": side // 2, **options})


class _Upscaler(nn.Module):
    """Bicubic, and a little of what a random network adds."""

    def __init__(self, scale, body, white=1, channels_last=False):
        super().__init__()
        self.scale, self.body, self.white, self.channels_last = scale, body, white, channels_last

    def forward(self, x):
        x = x.permute(0, 3, 1, 2) if self.channels_last else x
        # Like a trained one, it needs its own white: with a lower, the biases swamp the picture.
        detail = self.body(x / self.white) * 0.01
        y = F.interpolate(x, scale_factor=self.scale, mode="bicubic") + detail * self.white
        return y.permute(0, 2, 3, 1) if self.channels_last else y


def _espcn(scale):
    layers = _conv(1, 16, 5), nn.Tanh(), _conv(16, 8), nn.ReLU(), _conv(8, scale**2)
    return nn.Sequential(*layers, nn.PixelShuffle(scale))


def make_models(folder):
    """Upscalers in the forms that published ones have; each name ends in its scale."""
    from spandrel.architectures.Compact import Compact
    from spandrel.architectures.SPAN import SPAN

    torch.manual_seed(0)
    transposed = nn.Sequential(_conv(3, 8), nn.PReLU(8), nn.ConvTranspose2d(8, 3, 4, 2, 1))
    networks = {
        "luma_x3": (_Upscaler(3, _espcn(3)), (1, 1, 24, 24), True),
        "fixed_x2": (_Upscaler(2, _espcn(2)), (1, 1, 24, 24), False),
        "nhwc_x2": (_Upscaler(2, _espcn(2), channels_last=True), (1, 24, 24, 1), None),
        "transposed_x2": (_Upscaler(2, transposed), (1, 3, 24, 24), True),
        "compact_x4": (_Upscaler(4, Compact(num_feat=8, num_conv=2)), (1, 3, 24, 24), True),
        "span_x2": (
            _Upscaler(
                2, SPAN(num_in_ch=3, num_out_ch=3, feature_channels=8, upscale=2, norm=False)
            ),
            (1, 3, 24, 24),
            True,
        ),
        "bytes_x2": (_Upscaler(2, transposed, white=255), (1, 3, 24, 24), True),
    }
    for name, (network, shape, free) in networks.items():
        model = onnx.load_from_string(exported(network, torch.rand(shape), free=bool(free)))
        if free is None:
            for axis in range(3):
                model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
        onnx.save(model, folder / f"{name}.onnx")
    onnx.save(convert_float_to_float16(onnx.load(folder / "luma_x3.onnx")), folder / "f16_x3.onnx")

    class Reader(quantization.CalibrationDataReader):
        samples = iter(np.random.default_rng(0).random((4, 1, 1, 24, 24), np.float32))

        def get_next(self):
            return next(({"x": x} for x in self.samples), None)

    quantization.quantize_static(
        folder / "luma_x3.onnx", folder / "int8_x3.onnx", Reader(), op_types_to_quantize=["Conv"]
    )
    return sorted(folder.glob("*.onnx"))


def white_of(path):
    return 255 if path.name.startswith(("bytes", "rlfn")) else 1
