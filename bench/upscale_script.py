"""The peer of `bandloom upscale`: python upscale_script.py MODEL IN OUT THREADS."""

import sys

import numpy as np
import onnxruntime as ort
from PIL import Image

model, source, target, threads = sys.argv[1:]
options = ort.SessionOptions()
options.intra_op_num_threads = int(threads)
x = np.asarray(Image.open(source).convert("RGB")).transpose(2, 0, 1)[None] / np.float32(255)
y = ort.InferenceSession(model, options).run(None, {"input": x})[0][0]
levels = (y.clip(0, 1) * 255 + 0.5).astype(np.uint8)
Image.merge("RGB", [Image.fromarray(plane) for plane in levels]).save(target)
