"""Real image files, from the manifest to the pixels and regions that a model gets."""

import os
import struct
import zlib
from weakref import WeakSet

import numpy as np
import pytest
from manifest_helpers import draw, noise, read, refusal, samples, write
from PIL import ExifTags, Image

from diagram_probe.data_gen import REGIONS
from diagram_probe.errors import UsageError

INK = np.zeros((16, 32), dtype=bool)
INK[:8, 8:16] = True
GREY = np.where(INK, 80, 255).astype(np.uint8)
BLACK = np.where(INK, 0, 255).astype(np.uint8)
DEEP = GREY.astype(np.uint16) * 257
TWELVE_BITS = np.round(GREY / 255 * 4095).astype(np.uint16)


def sample_of(folder, name, size, **box):
    rows = draw(folder, "ab" * 4, **dict(zip(box, (1, 1, 5, 5), strict=False)))
    rows[0] |= {"image": name, **box}
    return samples(read(write(folder, rows)), size)[0]


def saved(array, mode=None, **options):
    return lambda path: (Image.fromarray(array).convert(mode) if mode else Image.fromarray(array)).save(path, **options)


def deep_png(channels, colour_type):
    """Pillow reads 16-bit colour but does not write it."""

    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    pixels = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack(channels))
    header = b"IHDR" + struct.pack(">IIBBBBB", 32, 16, 16, colour_type, 0, 0, 0)
    data = b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + zlib.compress(pixels), b"IEND"]))
    return lambda path: path.write_bytes(data)


def deep_ppm(grey):
    return lambda path: path.write_bytes(b"P6 32 16 65535\n" + np.dstack([grey] * 3).astype(">u2").tobytes())


FILES = {
    "grey.png": (saved(GREY), GREY),
    "palette.png": (saved(GREY, "P"), GREY),
    "palette.gif": (saved(GREY * INK, "P", transparency=0, optimize=False), GREY),
    "clear.png": (saved(np.dstack([GREY * INK] * 3 + [255 - BLACK])), GREY),
    "clear.webp": (saved(np.dstack([GREY * INK] * 3 + [255 - BLACK]), lossless=True), GREY),
    "translucent.png": (saved(np.dstack([0 * GREY, 255 - GREY])), GREY),
    "cmyk.jpg": (saved(GREY, "CMYK", quality=100), GREY),
    "cmyk.tif": (saved(GREY, "CMYK"), GREY),
    "one_bit.png": (saved(~INK), BLACK),
    "fax.tif": (saved(~INK, compression="group4"), BLACK),
    "deep.png": (saved(DEEP), GREY),
    "deep.pgm": (saved(DEEP), GREY),
    "deep_big_endian.tif": (saved(DEEP.astype(">u2")), GREY),
    "deep_white_is_zero.tif": (saved(65535 - DEEP, tiffinfo={262: 0}), GREY),
    "deep_rgb.png": (deep_png([DEEP] * 3, 2), GREY),
    "deep_rgba.png": (deep_png([DEEP * INK] * 3 + [INK * 65535], 6), GREY),
    "deep_grey_alpha.png": (deep_png([DEEP * INK, INK * 65535], 4), GREY),
    "twelve_bits.png": (saved(TWELVE_BITS), GREY),
    "twelve_bits.pgm": (saved(TWELVE_BITS), GREY),
    "twelve_bits_rgb.png": (deep_png([TWELVE_BITS] * 3, 2), GREY),
    "twelve_bits_rgba.png": (deep_png([TWELVE_BITS * INK] * 3 + [INK * 65535], 6), GREY),
    "twelve_bits_grey_alpha.png": (deep_png([TWELVE_BITS * INK, INK * 4095], 4), GREY),
    "twelve_bits.ppm": (deep_ppm(TWELVE_BITS), GREY),
    "eight_bits.tif": (saved(GREY.astype(np.uint16)), GREY),
    "eight_bits_rgb.png": (deep_png([GREY] * 3, 2), GREY),
    "int32.tif": (saved(GREY.astype(np.int32)), GREY),
    "float.tif": (saved(GREY.astype(np.float32) / 255), GREY),
    "float_255.tif": (saved(GREY.astype(np.float32)), GREY),
    "float_overshoot.tif": (saved(np.where(INK, 80 / 255, 1.1).astype(np.float32)), GREY),
    "float_gaps.tif": (saved(np.where(INK, 80 / 255, np.nan).astype(np.float32)), GREY),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_a_file_shows_its_ink_on_white(tmp_path, name):
    save, grey = FILES[name]
    save(tmp_path / name)
    sample = sample_of(tmp_path, name, 32)
    expected = np.pad(grey, ((8, 8), (0, 0)), constant_values=255)
    assert (sample.image.mode, sample.original_size) == ("RGB", (32, 16))
    assert np.abs(np.asarray(sample.image, dtype=int) - expected[..., None]).max() <= name.endswith("jpg")


# How a camera stores an upright picture under each EXIF orientation.
STORED = [np.copy, np.fliplr, np.flip, np.flipud, np.transpose, np.rot90, lambda a: np.flip(a.T), lambda a: a[::-1].T]


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_box_is_in_pixels_of_the_upright_image(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED[orientation - 1](BLACK)).save(tmp_path / f"a.{suffix}", exif=exif)
    sample = sample_of(tmp_path, f"a.{suffix}", 64, x0=8, y0=0, x1=16, y1=8)
    assert (sample.original_size, sample.box) == ((32, 16), (0.25, 0.25, 0.5, 0.5))
    assert sample.image.convert("L").point(lambda value: value < 128).getbbox() == (16, 16, 32, 32)


@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((300, 120), (30, 15, 140, 60)),
        ((50, 200), (0, 150, 50, 200)),
        ((30, 30), (9, 9, 21, 24)),
        ((1200, 900), (500, 400, 530, 420)),
    ],
)
@pytest.mark.parametrize(("rows", "cols"), [(10, 10), (4, 15)])
def test_the_target_is_the_patches_where_the_box_ends_up(tmp_path, size, box, rows, cols):
    image = Image.new("L", size, 255)
    image.paste(0, box)
    image.save(tmp_path / "a.png")
    sample = sample_of(tmp_path, "a.png", 120, **dict(zip(("x0", "y0", "x1", "y1"), box, strict=True)))
    inked = (np.asarray(sample.image)[..., 0] < 128).reshape(rows, 120 // rows, cols, 120 // cols).any(axis=(1, 3))
    assert np.array_equal(np.array(REGIONS)[sample.regions(rows, cols)], np.where(inked, "target_node", "background"))


def test_without_boxes_all_is_background(tmp_path):
    images = read(write(tmp_path, draw(tmp_path, "ab" * 4)))
    sample = samples(images)[0]
    assert (images.has_boxes, sample.box, sample.layout, sample.diagram) == (False, None, None, None)
    assert sample.regions(2, 3).tolist() == [[REGIONS.index("background")] * 3] * 2


def test_an_image_that_changes_after_the_check_is_an_error(tmp_path):
    path = tmp_path / "a.bmp"
    noise(50, (16, 16)).save(path)
    sample = sample_of(tmp_path, "a.bmp", 16)
    os.utime(path, (1, 1))
    assert sample.image.tobytes() == noise(50, (16, 16)).tobytes()  # touching it changes nothing
    for change in (lambda: noise(51, (16, 16)).save(path), lambda: path.write_bytes(b"BM"), path.unlink):
        change()
        with pytest.raises(UsageError, match=r"a\.bmp has changed since the manifest was checked"):
            _ = sample.image


def test_no_pixels_are_held(tmp_path, monkeypatch):
    class Token:
        """Lives as long as the image that it is set on."""

    alive, counts, pillow_open = WeakSet(), [], Image.open

    def watched_open(path):
        image = pillow_open(path)
        image.token = Token()
        alive.add(image.token)
        counts.append(len(alive))
        return image

    monkeypatch.setattr(Image, "open", watched_open)
    rows = draw(tmp_path, "ab" * 40)
    kept = samples(read(write(tmp_path, rows)))
    assert all(sample.image for sample in kept) and not alive
    for row in rows:
        file = tmp_path / row["image"]
        file.write_bytes(file.read_bytes()[:100])
    assert "80 problems" in refusal(write(tmp_path, rows))
    assert max(counts) <= 12
