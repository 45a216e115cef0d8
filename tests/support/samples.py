"""The files that the commands' tests and the docs' examples work on."""

import numpy as np
from PIL import Image

from gpucache_tools.networks.export import to_tflite
from gpucache_tools.networks.layers import Network
from support.decoders import Decoder

LABELS = ["ant", "bee", "café", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay"]


def classifier():
    """From "image", [1, 32, 32, 3], to ten "logits"."""
    net = Network("logits", seed=0)
    net.dense(net.average(net.conv(net.input("image", (1, 32, 32, 3)), 8, 3, act="RELU")), len(LABELS))
    return to_tflite(net)


def write_samples(folder):
    (folder / "net.tflite").write_bytes(classifier())
    (folder / "llm.tflite").write_bytes(Decoder(layers=1, cache=24, prefill=8).file())
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).resize((64, 48)).save(folder / "photo.png")
    (folder / "labels.txt").write_text("\n".join(LABELS) + "\n", encoding="utf-8")
