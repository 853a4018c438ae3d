"""From the bytes of an image file to upright RGB pixels of one size."""

import io
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aia.data.limits import MAX_PIXELS
from aia.runtime.extras import require

Pixels = NDArray[np.uint8]

SIDE = 256
# Pillow knows more, some of which it hands to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
_TOO_LARGE = f"an image of over {MAX_PIXELS // 10**6} million pixels"


class BadImage(Exception):
    """Its text is the reason why the row is skipped."""


def decode(data: bytes) -> Pixels:
    pillow = require("PIL.Image", "image", "Reading images")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            pillow.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise BadImage(_TOO_LARGE)
            # A large JPEG can be decoded straight to a smaller size, many times faster.
            image.draft(None, (2 * SIDE, 2 * SIDE))
            return resized(np.asarray(_upright_rgb(image)), SIDE)
    except (BadImage, MemoryError):
        raise
    except pillow.DecompressionBombError as error:
        raise BadImage(_TOO_LARGE) from error
    except Exception as error:  # each decoder fails in its own ways
        raise BadImage("a broken image") from error


def resized(pixels: Pixels, side: int) -> Pixels:
    from PIL import Image

    if pixels.shape[:2] == (side, side):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))


def _upright_rgb(image: Any) -> Any:
    from PIL import Image, ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep grey values at 255. Their range is a matter of convention, so it is guessed.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        white = next((top for top in (1, 255, 4095, 65535) if values.max() <= top), values.max())
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
