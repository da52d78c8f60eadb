import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from diagram_probe.data_gen import letterbox
from diagram_probe.errors import UsageError

WHITE, RED, BLUE = (255, 255, 255), (255, 0, 0), (0, 0, 255)


def as_file(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return Image.open(file)


def test_an_image_that_fits_is_returned_untouched():
    image = Image.new("RGB", (32, 16))
    assert letterbox(image, (32, 16)) is image


@pytest.mark.parametrize(
    ("source", "box"), [((200, 50), (0, 5, 40, 15)), ((5, 10), (15, 0, 25, 20)), ((3200, 100), (0, 9, 40, 10))]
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


@pytest.mark.parametrize("size", [(20000, 60), (10, 321)])
def test_an_image_that_would_shrink_to_a_sliver_is_refused(size):
    with pytest.raises(UsageError, match=f"{size[0]} × {size[1]} pixels is over 32 times"):
        letterbox(Image.new("L", size), (224, 224))


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_deep_values_are_scaled_by_the_bits_that_they_use(bits, dtype):
    values = np.round(np.array([[0, 100, 230]]) / 255 * (2**bits - 1))  # a scan's paper is not quite white
    assert np.asarray(letterbox(Image.fromarray(values.astype(dtype)), (3, 1)))[0, :, 0].tolist() == [0, 100, 230]


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_IS_BLUE = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize(("profile", "shown"), [(RED_IS_BLUE, BLUE), (SRGB, RED), (b"junk", RED)], ids=range(3))
def test_a_colour_profile_is_applied_once(mode, profile, shown):
    once = letterbox(as_file(Image.new("RGB", (8, 8), RED).convert(mode), icc_profile=profile), (8, 8))
    assert once.getpixel((4, 4)) == letterbox(once, (8, 8)).getpixel((4, 4)) == pytest.approx(shown, abs=2)


def test_exif_rotation_applies_even_at_the_right_size():
    image, exif = Image.new("RGB", (8, 8), BLUE), Image.Exif()
    image.paste(RED, (0, 0, 4, 8))
    exif[ExifTags.Base.Orientation] = 6  # shown turned clockwise, so the left half goes on top
    result = letterbox(as_file(image, exif=exif), (8, 8))
    assert [result.getpixel(point) for point in [(7, 0), (0, 7)]] == [RED, BLUE]
