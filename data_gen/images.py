"""Bringing any image to a model's input size."""

from PIL import ExifTags, Image, ImageOps

from ..errors import UsageError
from .bit_depth import eight_bit_grey
from .color_profiles import in_srgb

MAX_ASPECT_RATIO = 32
"""At this ratio of its sides, an image is 7 pixels thick in an input of 224, and 16 in one of 512."""

TOO_NARROW = f"is over {MAX_ASPECT_RATIO} times as long as it is wide, so a model would see a sliver: crop or split it"


def letterbox(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Fit `image` into `size` (width, height) as RGB: upright, undistorted and centred on white.

    An upright, opaque RGB image of that size is returned as it is.

    Raises:
        UsageError: If the image is so long and narrow that only a sliver would be left.
    """
    if min(*size, *image.size) < 1:
        raise ValueError(f"cannot fit an image of size {image.size} into {size}")
    image = upright_rgb(image)
    if image.size == tuple(size):
        return image
    if is_too_narrow(image.size):
        raise UsageError(f"an image of {image.width} × {image.height} pixels {TOO_NARROW}")
    left, top, width, height = fitted_frame(image.size, size)
    canvas = Image.new("RGB", size, "white")
    canvas.paste(image.resize((width, height), Image.Resampling.LANCZOS), (left, top))
    return canvas


def is_too_narrow(size: tuple[int, int]) -> bool:
    return max(size) > MAX_ASPECT_RATIO * min(size)


def fitted_frame(source: tuple[int, int], size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Where `letterbox` puts an upright image of size `source`: left, top, width and height in pixels."""
    scale = min(size[0] / source[0], size[1] / source[1])
    width, height = (max(1, round(side * scale)) for side in source)
    return (size[0] - width) // 2, (size[1] - height) // 2, width, height


def upright_rgb(image: Image.Image) -> Image.Image:
    """`image` as a viewer shows it on white paper: turned as its EXIF data says, opaque, and in 8-bit sRGB."""
    tags, profile = image.getexif(), image.info.get("icc_profile")
    is_grey = Image.getmodebase(image.mode) == "L"
    if tags.get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = eight_bit_grey(image, inverted=tags.get(ExifTags.Base.PhotometricInterpretation) == 0)
    if image.has_transparency_data:
        ink = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", ink.size, "white")
        image.paste(ink, mask=ink)
    if profile:
        image = in_srgb(_in_mode(image, "L" if is_grey else "CMYK" if image.mode == "CMYK" else "RGB"), profile)
    return _in_mode(image, "RGB")


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)
