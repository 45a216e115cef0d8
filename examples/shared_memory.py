"""MobileNet v1 and v2 classify one picture on the device, with one input and one scratch arena between them."""

import argparse

import numpy as np

import gpucache
from gpucache_tools.networks import mobilenet_v1, mobilenet_v2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=float, default=1)
    parser.add_argument("--size", type=int, default=224)
    sizes = vars(parser.parse_args())
    files = {"v1": mobilenet_v1(**sizes), "v2": mobilenet_v2(**sizes)}
    picture = np.random.default_rng(0).random((1, sizes["size"], sizes["size"], 3), np.float32)

    apart, expected = 0, {}
    for name, file in files.items():
        with gpucache.load(file) as model:
            apart += model.session.nbytes
            expected[name] = model.run(picture)["logits"]

    arena, image = gpucache.Arena(), gpucache.DeviceTensor.of(picture)
    models = {name: gpucache.load(file, arena=arena) for name, file in files.items()}
    for model in models.values():
        model.bind(inputs={"image": image})
    started = {name: model.enqueue()["logits"] for name, model in models.items()}
    for name, on_device in started.items():
        logits = on_device.download()
        print(f"{name}: class {logits.argmax()}, the same as on its own: {np.array_equal(logits, expected[name])}")

    shared = arena.nbytes + image.descriptor.nbytes + sum(model.session.nbytes for model in models.values())
    print(f"device memory: {apart:,} bytes apart, {shared:,} shared, {apart - shared:,} saved")


if __name__ == "__main__":
    main()
