import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from phm_dask.errors import PhmError
from phm_dask.files import images, paths
from phm_dask.files.images import (
    image_shape,
    read_grey,
    read_image,
    read_rgb,
    reads_by_window,
    write_picture,
)
from phm_dask.files.tiff_pages import PageReader


def read_window(path, window, bands=None):
    return read_image(path, bands, colour=False, window=window).grey


def picture(height=96, width=128):
    """Smooth colour that spans only part of the range, so that a needless stretch would show."""
    coarse = np.random.default_rng(0).integers(30, 200, (height // 8, width // 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height))


OLD_PILLOW = int(Image.__version__.split(".")[0]) < 13
RGB = picture()
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)


def difference(a, b):
    assert a.shape == b.shape and a.dtype == np.uint8 and a.flags.c_contiguous
    return np.abs(a.astype(int) - b).mean()


def likeness(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize(
    "form",
    [
        "RGB a.JPG",
        "CMYK a.jpeg",
        "L a.png",
        "P a.png",
        "RGBA снимок.PNG",
        "LA a.png",
        "RGB a.webp",
        "RGB a.bmp",
        "L a.pgm",
        "P a.gif",
        "RGBA a.tif",
        "P a.tif",
        "CMYK a.tiff",
        pytest.param(
            "YCbCr a.tif", marks=pytest.mark.skipif(OLD_PILLOW, reason="it cannot read these")
        ),
        "RGB a[1].png",
        "RGB a.HEIC",
        "RGB a.avif",
        "RGB a.jp2",
    ],
)
def test_one_picture_in_every_file_form(tmp_path, form):
    mode, name = form.split()
    image = Image.fromarray(RGB)
    image = image.quantize() if mode == "P" else image.convert(mode)
    pillow_heif.register_heif_opener()
    image.save(tmp_path / name)
    expected = np.asarray(image.convert("L")) if mode == "P" else GREY  # a palette has few colours
    assert difference(read_grey(tmp_path / name), expected) < 4
    assert image_shape(tmp_path / name) == GREY.shape
    assert read_rgb(tmp_path / name).flags.writeable


FORMS = {
    "bytes": lambda a: a,
    "int64": lambda a: a.astype(np.int64),
    "0..1": lambda a: a / 255,
    "float16": lambda a: (a / 255).astype(np.float16),
    "0..255": lambda a: a.astype(np.float32),
    "12 bits": lambda a: a.astype(np.uint16) * 16,
    "12 bits, full scale": lambda a: np.rint(a * (4095 / 255)).astype(np.uint16),
    "16 bits": lambda a: a.astype(np.uint16) * 257,
    "big-endian": lambda a: (a.astype(np.uint16) * 256).astype(">u2"),
    "by columns": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_one_picture_in_every_array_form(form):
    rgba = np.dstack([RGB, np.full_like(GREY, 255)])
    for array in (GREY, GREY[..., None], RGB, rgba, RGB.transpose(2, 0, 1)):
        assert difference(read_grey(FORMS[form](array)), GREY) == 0


@pytest.mark.parametrize("scale", [16, 257])
@pytest.mark.parametrize("name", ["grey.png", "colour.png", "grey.pgm", "colour.tif"])
def test_deep_files_keep_their_levels(tmp_path, name, scale):
    pixels = GREY if "grey" in name else RGB[..., ::-1]
    cv2.imwrite(str(tmp_path / name), pixels.astype(np.uint16) * scale)
    assert difference(read_grey(tmp_path / name), GREY) == 0


def test_masks_faint_and_signed_data_get_contrast():
    assert np.array_equal(read_grey(GREY > 100), (GREY > 100) * 255)
    noise = np.random.default_rng(0).random(GREY.shape)
    for array in ((GREY + noise + 29000).astype(np.uint16), (GREY + noise) / 3000, GREY / 50 - 2):
        grey = read_grey(array)
        assert likeness(grey, GREY) > 0.99 and np.ptp(grey) > 200
    for flat in (np.full((1, 1), 7e4), np.zeros((9, 9)), np.full((9, 9), np.nan)):
        assert np.ptp(read_grey(flat)) == 0


@pytest.mark.parametrize("bad", [65535, -9999, np.nan, np.inf, -3.4e38])
def test_hot_pixels_and_no_data_leave_the_rest_alone(bad):
    array = GREY * 16.0
    array[5::9, 3::7] = bad
    array[:, :40] = bad
    good = array == GREY * 16.0
    assert np.array_equal(read_grey(array)[good], GREY[good])


def test_a_cut_out_lies_on_white_and_even_alpha_is_ignored():
    alpha = np.where(GREY > 100, 255, 0).astype(np.uint8)
    assert np.array_equal(read_grey(np.dstack([0 * RGB, alpha])), 255 - alpha)
    for even in (0, 128):
        assert difference(read_grey(np.dstack([RGB, np.full_like(GREY, even)])), GREY) == 0


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize(("orientation", "quarters"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, suffix, orientation, quarters):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[274] = orientation
    Image.fromarray(np.rot90(RGB, quarters)).save(path, exif=exif)
    assert difference(read_grey(path), GREY) < 3
    assert image_shape(path) == GREY.shape


def test_real_exif_photos_agree(data):
    first, *others = (
        read_grey(data / f"formats/exif/recurser/Portrait_{n}.jpg") for n in (1, 5, 6)
    )
    assert all(difference(other, first) < 4 for other in others)


LAYOUTS = {
    "one strip": {},
    "big-endian": {"byteorder": ">", "rowsperstrip": 50},
    "strips": {"rowsperstrip": 37, "compression": "lzw", "predictor": True},
    "tiles": {"tile": (128, 256), "compression": "zlib"},
    "raw tiles": {"tile": (128, 128), "bigtiff": True},
    "planes": {"tile": (256, 256), "compression": "zstd", "planarconfig": "separate"},
    "raw planes": {"planarconfig": "separate"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_window_equals_that_part_of_the_whole(tmp_path, layout):
    rgb, path = picture(1100, 300), str(tmp_path / "scene.tif")
    ramp = np.linspace(3, 30, 1100)[:, None, None]  # each window alone would be scaled otherwise
    scene = (np.dstack([rgb, rgb[..., :2] // 2]) * ramp).astype(np.uint16)
    options = {"planarconfig": "contig", "photometric": "minisblack", **LAYOUTS[layout]}
    tifffile.imwrite(path, np.moveaxis(scene, 2, 0) if "planes" in layout else scene, **options)
    assert reads_by_window(path) and image_shape(path) == (1100, 300)
    for bands in (None, [5], [4, 2, 1], [1, 2]):
        whole = read_grey(path, bands)
        assert np.array_equal(whole, read_grey(scene, bands or [1, 2, 3]))
        for window in (np.s_[0:100, 0:100], np.s_[120:400, 250:999], np.s_[1099:, :]):
            assert np.array_equal(read_window(path, window, bands), whole[window])
    assert likeness(read_grey(path, [5]), scene[..., 4]) > 0.99
    with pytest.raises(PhmError, match=r"scene\.tif has no band 6"):
        read_grey(path, [6])


def test_a_window_decodes_only_its_own_tiles(tmp_path, monkeypatch):
    path, decoded, rows = str(tmp_path / "a.tif"), [], PageReader._rows
    tifffile.imwrite(path, picture(512, 512), tile=(128, 128), compression="jpeg")
    monkeypatch.setattr(PageReader, "_rows", lambda s, i, *a: decoded.append(i) or rows(s, i, *a))
    window = np.s_[100:200, 130:250]
    assert difference(read_window(path, window), read_grey(picture(512, 512))[window]) < 2
    assert decoded == [1, 5]


def test_declared_no_data_and_rewritten_files(tmp_path):
    path, scene = str(tmp_path / "a.tif"), GREY.astype(np.int16) * 16
    scene[:30] = -1
    tifffile.imwrite(path, scene, extratags=[(42113, "s", 0, "-1")])
    assert np.array_equal(read_grey(path)[30:], GREY[30:])
    assert 90 < read_grey(path)[0, 0] < 140
    tifffile.imwrite(path, GREY / 255)
    assert np.array_equal(read_grey(path), GREY)


def test_bands_that_were_saved_as_pages(tmp_path):
    path = str(tmp_path / "a.tif")
    for stack in (np.dstack([RGB, RGB[..., :2]]), np.array([*RGB.transpose(2, 0, 1), GREY, GREY])):
        tifffile.imwrite(path, stack, photometric="minisblack")
        assert image_shape(path) == GREY.shape
        assert np.array_equal(read_window(path, np.s_[5:50, 9:], [2]), RGB[5:50, 9:, 1])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.heic", "a.jp2"])
def test_damaged_files_are_named(tmp_path, name):
    path = tmp_path / name
    write_picture(path, RGB)
    for content in (path.read_bytes()[: path.stat().st_size // 2], b"", b"<html>"):
        path.write_bytes(content)
        with pytest.raises(PhmError, match=f"cannot read .*{name}"):
            read_grey(path)
    with pytest.raises(PhmError, match=f"b{name}: no such file"):
        read_grey(tmp_path / f"b{name}")


@pytest.mark.parametrize("array", [np.zeros(5), np.zeros((0, 4)), np.zeros((2, 9, 9, 3)), None])
def test_other_arrays_are_refused(array):
    with pytest.raises(PhmError, match="not an image"):
        read_grey(array)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [40_000, 2_000_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = tmp_path / "a.png"
    write_picture(path, GREY)
    content, header = path.read_bytes(), b"IHDR" + struct.pack(">II5B", side, side, 8, 0, 0, 0, 0)
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(PhmError, match=r"a\.png.* limit of 1,073,741,824"):
        read_grey(path)


def test_a_tiff_above_the_limit_is_still_read_by_window(tmp_path, monkeypatch):
    path = str(tmp_path / "a.tif")
    tifffile.imwrite(path, GREY)
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    assert np.array_equal(read_window(path, np.s_[:30, :30]), GREY[:30, :30])
    with pytest.raises(PhmError, match="limit"):
        read_grey(path)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_urls(tmp_path, name):
    url = paths.join(f"memory://{tmp_path.name}", name)
    write_picture(url, RGB)
    assert np.array_equal(read_rgb(url), RGB) and image_shape(url) == GREY.shape
    assert np.array_equal(read_window(url, np.s_[3:9, 4:]), GREY[3:9, 4:])
