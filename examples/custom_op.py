"""A 3x3 box blur as a custom operation, run in 2-D textures. A second run compiles nothing."""

import numpy as np

import gpucache

BODY = """
float sum = 0;
for (int y = i1 - 1; y <= i1 + 1; y++)
    for (int x = i2 - 1; x <= i2 + 1; x++)
        sum += args.image.ReadOr(0, i0, y, x, i3);
args.dst.Write(sum * args.weight);
"""
blur = gpucache.CustomOp(body=BODY, inputs=["image"], arguments={"weight": 1 / 9})

image = np.ones((1, 4, 4, 3), np.float32)
with blur.load(image, storage="texture_2d") as model:
    print(model.run(image)["dst"][0, :, :, 0].round(2))
    print(f"{model.report.compiled_kernels} kernels compiled on {model.device}")
