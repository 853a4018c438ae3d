"""Small generated images whose structure the tests know."""

import numpy as np


def stripes(rng, upright):
    """Noise, with stripes in the top left or the bottom right quarter. Their direction is the class."""
    pixels = rng.integers(90, 160, (64, 64, 3))
    bars = np.tile(np.arange(32) // 4 % 2 * 200 + 20, (32, 1))
    corner = 32 * rng.integers(2)
    pixels[corner : corner + 32, corner : corner + 32] = (bars if upright else bars.T)[..., None]
    return pixels.astype(np.uint8)


def write_photos(root, rng, **splits):
    from PIL import Image

    for split, count in splits.items():
        for label in ("flat", "upright"):
            (root / split / label).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(stripes(rng, label == "upright")).save(root / split / label / f"{number}.png")
    return root
