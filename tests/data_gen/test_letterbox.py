import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from diagram_probe.data_gen import letterbox

WHITE, RED, BLUE = (255, 255, 255), (255, 0, 0), (0, 0, 255)


def as_file(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return Image.open(file)


def test_an_image_that_fits_is_returned_untouched():
    image = Image.new("RGB", (32, 16))
    assert letterbox(image, (32, 16)) is image


@pytest.mark.parametrize(
    ("source", "box"), [((200, 50), (0, 5, 40, 15)), ((5, 10), (15, 0, 25, 20)), ((4000, 1), (0, 9, 40, 10))]
)
def test_an_image_is_centred_on_white_without_distortion(source, box):
    expected = Image.new("RGB", (40, 20), WHITE)
    expected.paste(RED, box)
    assert letterbox(Image.new("RGB", source, RED), (40, 20)).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGBA", {}), ("LA", {}), ("RGB", {"transparency": (0, 0, 0)})]
    + [(mode, {"transparency": 0}) for mode in ("P", "L", "I;16")],
)
def test_transparent_black_becomes_white(mode, options):
    result = letterbox(as_file(Image.new(mode, (8, 8)), **options), (8, 8))
    assert (result.mode, result.getpixel((4, 4))) == ("RGB", WHITE)


def test_sixteen_bits_are_scaled_and_not_clipped():
    image = as_file(Image.fromarray(np.array([[0, 257 * 100, 65535]], dtype=np.uint16)))
    assert np.asarray(letterbox(image, (3, 1)))[0, :, 0].tolist() == [0, 100, 255]


def test_exif_rotation_applies_even_at_the_right_size():
    image, exif = Image.new("RGB", (8, 8), BLUE), Image.Exif()
    image.paste(RED, (0, 0, 4, 8))
    exif[ExifTags.Base.Orientation] = 6  # shown turned clockwise, so the left half goes on top
    result = letterbox(as_file(image, exif=exif), (8, 8))
    assert [result.getpixel(point) for point in [(7, 0), (0, 7)]] == [RED, BLUE]
