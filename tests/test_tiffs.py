"""TIFFs as scanners, microscopes and GDAL write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from phm_dask.files.images import image_shape, read_grey, read_rgb, reads_by_window
from tests.test_images import GREY, RGB, difference, read_window

DEEP = GREY.astype(np.uint16) * 257


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("f4", np.finfo("f4").min, "-3.4028234663852886e+38"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("f4", np.nan, "nan"),
        ("i2", 32767, "32767"),
        ("i2", -9999, "-9999.0"),
    ],
)
def test_no_data_is_grey_and_zero_is_black(path, caplog, dtype, value, text):
    scene = GREY.astype(dtype)
    scene[:30], scene[-5:] = value, 0
    tifffile.imwrite(path, scene, extratags=[(42113, "s", 0, text)])
    grey = read_grey(path)
    assert np.array_equal(grey[30:], scene[30:]) and 90 < grey[0, 0] < 140
    assert not caplog.records


@pytest.mark.parametrize("pages", [2, 3, 5, 40])
@pytest.mark.parametrize("imagej", [False, True])
def test_the_first_page_of_a_stack_counts(path, pages, imagej):
    stack = np.array([DEEP, *[DEEP[::-1]] * (pages - 1)])
    tifffile.imwrite(path, stack, photometric="minisblack", imagej=imagej)
    assert image_shape(path) == GREY.shape and reads_by_window(path)
    assert np.array_equal(read_rgb(path), np.dstack([GREY] * 3))


@pytest.mark.parametrize("samples", [GREY, DEEP, GREY / 255])
def test_min_is_white(path, samples):
    tifffile.imwrite(path, samples, photometric="miniswhite")
    assert np.array_equal(read_grey(path), 255 - GREY)
    assert np.array_equal(read_window(path, np.s_[9:, :50]), 255 - GREY[9:, :50])


@pytest.mark.parametrize("bits", [2, 4])
@pytest.mark.parametrize("photometric", ["MINISBLACK", "MINISWHITE"])
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_few_bits_fill_the_range(path, bits, photometric):
    rasterio, steps = pytest.importorskip("rasterio"), GREY >> (8 - bits)
    layout = {"nbits": bits, "photometric": photometric, "dtype": "uint8"}
    with rasterio.open(path, "w", width=128, height=96, count=1, **layout) as file:
        file.write(steps, 1)
    expected = steps * (255 // (2**bits - 1))
    assert np.array_equal(read_grey(path), expected if "BLACK" in photometric else 255 - expected)


@pytest.mark.parametrize("compression", ["raw", "group4"])
def test_one_bit(path, compression):
    Image.fromarray(GREY > 100).save(path, compression=compression)
    assert np.array_equal(read_grey(path), (GREY > 100) * 255)


@pytest.mark.parametrize("kind", ["next page", "sub-page", "palette"])
def test_a_thumbnail_is_passed_over(path, kind):
    greys = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[::8, ::8], subfiletype=1, subifds=int(kind == "sub-page"))
        tiff.write(GREY, colormap=greys if kind == "palette" else None)
    assert image_shape(path) == GREY.shape and np.array_equal(read_grey(path), GREY)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(
    "layout", ["band RGB", "band MINISBLACK", "pixel RGB", "pixel YCBCR", "pixel MINISBLACK"]
)
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_jpeg_compression(path, layout, tiled):
    rasterio, (interleave, photometric) = pytest.importorskip("rasterio"), layout.split()
    options = {"interleave": interleave, "photometric": photometric, "tiled": tiled}
    with rasterio.open(
        path, "w", "GTiff", 128, 96, 3, dtype="uint8", compress="jpeg", **options
    ) as file:
        file.write(RGB.transpose(2, 0, 1))
    assert difference(read_rgb(path), RGB) < 6
    assert np.array_equal(read_window(path, np.s_[70:, 9:]), read_grey(path)[70:, 9:])
