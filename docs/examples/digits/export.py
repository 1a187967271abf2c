"""Trains a small convolutional network on handwritten digits, and exports it for Kiln.

Writes digits.pb (the network, weights included) and samples.h (images that training never saw)
beside this file. Needs jax and scikit-learn.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0): 1,797 images of 8x8 pixels.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT = 297  # The last images are for testing only.
SAMPLES = 8  # How many of those the C program gets.
WHITE = 16.0  # Pixels run from 0 to this.

Weights = dict[str, jax.Array]


def initial_weights() -> Weights:
    shapes = {"conv1": (3, 3, 1, 16), "conv2": (3, 3, 16, 32), "dense": (4 * 4 * 32, 10)}
    weights = {}
    for seed, (name, shape) in enumerate(shapes.items()):
        weights[name] = jax.nn.initializers.he_normal()(jax.random.key(seed), shape)
        weights[name + "_bias"] = jnp.zeros(shape[-1])
    return weights


def logits(weights: Weights, images: jax.Array) -> jax.Array:
    """Maps f32[batch, 8, 8] to a score for each digit, f32[batch, 10]."""
    x = images[..., None] / WHITE
    for name in ("conv1", "conv2"):
        x = jax.lax.conv_general_dilated(
            x, weights[name], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(x + weights[name + "_bias"])
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.reshape(len(x), -1) @ weights["dense"] + weights["dense_bias"]


def loss(weights: Weights, images: jax.Array, labels: jax.Array) -> jax.Array:
    log_probabilities = jax.nn.log_softmax(logits(weights, images))
    return -jnp.take_along_axis(log_probabilities, labels[:, None], axis=1).mean()


@jax.jit
def descend(weights: Weights, images: jax.Array, labels: jax.Array) -> Weights:
    gradients = jax.grad(loss)(weights, images, labels)
    return {name: weights[name] - 0.1 * gradients[name] for name in weights}


def train(images: NDArray[np.float32], labels: NDArray[np.int32]) -> Weights:
    weights = initial_weights()
    random = np.random.default_rng(0)
    for _ in range(20):
        for batch in random.permutation(len(images)).reshape(-1, 30):
            weights = descend(weights, images[batch], labels[batch])
    return weights


def samples_header(images: NDArray[np.float32], labels: NDArray[np.int32]) -> str:
    lines = [
        "/* Written by export.py, which credits the data. Training saw none of these images. */",
        "/* clang-format off */",
        "static struct { int label; float pixels[8][8]; } samples[] = {",
    ]
    for image, label in zip(images, labels, strict=True):
        rows = ("{" + ", ".join(f"{pixel:2.0f}" for pixel in row) + "}" for row in image)
        lines.append(f"  {{{label}, {{" + ",\n       ".join(rows) + "}},")
    return "\n".join([*lines, "};", ""])


def main() -> None:
    data = load_digits()
    images, labels = data.images.astype(np.float32), data.target.astype(np.int32)
    weights = train(images[:-HELD_OUT], labels[:-HELD_OUT])
    correct = logits(weights, images[-HELD_OUT:]).argmax(axis=1) == labels[-HELD_OUT:]
    print(f"{correct.sum()} of {HELD_OUT} held-out images are recognised")

    # What the function closes over becomes constants of the module; its parameters and its result
    # become the buffers that C passes.
    def digits(image: jax.Array) -> jax.Array:
        return jax.nn.softmax(logits(weights, image[None])[0])

    # A module records the source line of each op. Keep the file's name, but not its folder.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    # Exporting needs only the shape and type of each argument.
    example = jax.ShapeDtypeStruct((8, 8), jnp.float32)
    exported = jax.export.export(jax.jit(digits), platforms=["cpu"])(example)
    # Lowering that gives a proto, which is smaller than its text. To lower `digits` itself would
    # leave out the weights, from JAX 0.12 on.
    lowered = jax.jit(lambda image: exported.call(image)).lower(example)
    module = lowered.compiler_ir("hlo")
    assert module is not None
    (HERE / "digits.pb").write_bytes(module.as_serialized_hlo_module_proto())

    images, labels = images[-SAMPLES:], labels[-SAMPLES:]
    (HERE / "samples.h").write_text(samples_header(images, labels))
    for image, label in zip(images, labels, strict=True):
        probabilities = digits(image)
        print(f"label {label}: JAX reads {probabilities.argmax()} at {probabilities.max():.5f}")


if __name__ == "__main__":
    main()
