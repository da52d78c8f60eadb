"""Showing an image's colours as its embedded ICC profile defines them."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

_ROUNDING = 2  # levels by which the many editions of sRGB differ


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An L, RGB or CMYK image in sRGB, which models expect. It is returned as it is if the profile changes nothing."""
    if (transform := _transform(profile, image.mode)) is None:
        return image
    converted = transform.apply(image)
    converted.info.pop("icc_profile", None)
    return converted


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # viewers too ignore a profile that is damaged or meant for another kind of image
    channels = Image.getmodebands(mode)
    colors = (51 * np.indices([6] * channels).reshape(channels, -1).T).astype(np.uint8)
    swatch = Image.frombytes(mode, (len(colors), 1), colors.tobytes())
    change = np.asarray(transform.apply(swatch), dtype=int) - np.asarray(swatch.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None
