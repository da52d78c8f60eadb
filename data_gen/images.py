"""Bringing any image to a model's input size."""

import numpy as np
from PIL import ExifTags, Image, ImageOps


def letterbox(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Fit `image` into `size` (width, height) as RGB: upright, undistorted and centred on white.

    An upright, opaque RGB image of that size is returned as it is.
    """
    width, height = size
    if min(width, height, *image.size) < 1:
        raise ValueError(f"cannot fit an image of size {image.size} into {size}")
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    image = _opaque_rgb(image)
    if image.size == (width, height):
        return image
    scale = min(width / image.width, height / image.height)
    fitted = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    canvas = Image.new("RGB", (width, height), "white")
    corner = (width - fitted[0]) // 2, (height - fitted[1]) // 2
    canvas.paste(image.resize(fitted, Image.Resampling.LANCZOS), corner)
    return canvas


def _opaque_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values at 255, which turns nearly everything white.
        values = np.asarray(image)
        grey = np.round(values.clip(0, 65535) / 257).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
