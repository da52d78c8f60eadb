"""Bringing any image to a model's input size."""

import numpy as np
from PIL import ExifTags, Image, ImageOps


def letterbox(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Fit `image` into `size` (width, height) as RGB: upright, undistorted and centred on white.

    An upright, opaque RGB image of that size is returned as it is.
    """
    if min(*size, *image.size) < 1:
        raise ValueError(f"cannot fit an image of size {image.size} into {size}")
    image = upright_rgb(image)
    if image.size == tuple(size):
        return image
    left, top, width, height = fitted_frame(image.size, size)
    canvas = Image.new("RGB", size, "white")
    canvas.paste(image.resize((width, height), Image.Resampling.LANCZOS), (left, top))
    return canvas


def fitted_frame(source: tuple[int, int], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Where `letterbox` puts an upright image of size `source`: left, top, width and height in pixels."""
    scale = min(size[0] / source[0], size[1] / source[1])
    width, height = (max(1, round(side * scale)) for side in source)
    return (size[0] - width) // 2, (size[1] - height) // 2, width, height


def upright_rgb(image: Image.Image) -> Image.Image:
    """`image` as a viewer shows it on white paper: turned as its EXIF data says, opaque, and in 8-bit RGB."""
    tags = image.getexif()
    if tags.get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit_grey(image, inverted=tags.get(ExifTags.Base.PhotometricInterpretation) == 0)
    if image.has_transparency_data:
        ink = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", ink.size, "white")
        image.paste(ink, mask=ink)
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit_grey(image: Image.Image, *, inverted: bool) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns 16-bit images white and leaves floats from 0 to 1 black.

    At these depths it also ignores a TIFF's note that 0 means white (`inverted`).
    """
    values = np.array(image, dtype=np.float32)
    blank = np.isnan(values) | (values == image.info.get("transparency", np.nan))
    values[blank] = 0
    white = 65535.0
    if not image.mode.startswith("I;16"):
        # Floats and 32-bit integers state no range. The factor of 2 allows for a resampling filter's overshoot.
        top = float(values.max(where=np.isfinite(values), initial=0))
        white = next((usual for usual in (1.0, 255.0, 65535.0) if top <= 2 * usual), top)
    grey = np.round(values.clip(0, white) * (255 / white)).astype(np.uint8)
    if inverted:
        grey = 255 - grey
    grey[blank] = 255
    return Image.fromarray(grey)
