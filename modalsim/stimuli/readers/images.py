"""Read image files as a viewer shows them, at one small size."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from modalsim.errors import GIB, InputError, check_size, check_whole
from modalsim.stimuli.readers.caching import file_cache
from modalsim.stimuli.views import frozen

SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
FORMATS = ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM"]  # Pillow's EPS would run a program.
USUAL_SIZE = 32
LUMINANCE = np.array([0.299, 0.587, 0.114], dtype=np.float32)


@file_cache
def read_images(
    paths: Sequence[Path], size: int = USUAL_SIZE, colour: bool | None = None
) -> np.ndarray:
    """Read-only pixels from 0 to 255: (files, size, size), with a last axis of 3 in colour.

    Left out, `colour` is kept if any of the images has some.
    """
    size = check_whole("size", size, 2, 256)
    what = f"{len(paths):,} images of {size} × {size} pixels"
    check_size(what, len(paths) * size**2 * 12, 2 * GIB, "Choose a smaller size.")
    pixels = np.empty((len(paths), size, size, 3), dtype=np.float32)
    for row, path in enumerate(paths):
        pixels[row] = _pixels(path, size)
    if colour is None:
        colour = any(np.ptp(image, axis=-1).any() for image in pixels)
    return frozen(pixels if colour else pixels @ LUMINANCE)


def _pixels(path: Path, size: int) -> np.ndarray:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise InputError("Image files need Pillow: pip install 'modalsim[media]'.") from None
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=FORMATS) as file,
        ):
            what = f"Its {file.width:,} × {file.height:,} pixels"
            check_size(what, 4 * file.width * file.height, GIB / 4, "Scale it down first.")
            image = ImageOps.exif_transpose(file)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}. {error}") from None

    if image.mode.startswith(("I", "F")):  # Converting these to RGB would clip them at 255.
        grey = Image.fromarray(np.asarray(image, dtype=np.float32))
        levels = np.asarray(grey.resize((size, size), Image.Resampling.BILINEAR))
        return levels[..., None] / (1 if image.mode == "F" else 257)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))
