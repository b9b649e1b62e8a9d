"""Orientation and depth in the formats that are decoded whole, and the writing of pictures."""

import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from phm_dask.errors import PhmError
from phm_dask.files.images import (
    IMAGE_SUFFIXES,
    exif_orientation,
    image_shape,
    read_grey,
    read_image,
    read_rgb,
    write_picture,
)
from tests.test_images import GREY, RGB, difference

TWELVE_BITS = RGB.astype(np.uint16) * 16


def exif_with(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def as_shown(orientation):
    image = Image.fromarray(RGB)
    image.info["exif"] = exif_with(orientation).tobytes()
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("samples", [RGB, TWELVE_BITS], ids=["8 bits", "16 bits"])
@pytest.mark.parametrize("place", ["before the pixels", "after the pixels", "tiff"])
def test_every_orientation_at_every_depth(tmp_path, orientation, samples, place):
    path = tmp_path / ("a.tif" if place == "tiff" else "a.png")
    if place == "tiff":
        tifffile.imwrite(path, samples, extratags=[(274, "H", 1, orientation)])
    else:
        png, body = imagecodecs.png_encode(samples), b"eXIf" + exif_with(orientation).tobytes()[6:]
        chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        at = 33 if place == "before the pixels" else -12
        path.write_bytes(png[:at] + chunk + png[at:])
    expected = as_shown(orientation)
    assert np.array_equal(read_rgb(path), expected)
    assert (image_shape(path), exif_orientation(str(path))) == (expected.shape[:2], orientation)


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("kind", ["binary", "text"])
def test_twelve_bit_ppm(tmp_path, white, kind):
    path, text = tmp_path / "a.ppm", " ".join(map(str, TWELVE_BITS.ravel())).encode() + b"\n"
    magic, body = ("P3", text) if kind == "text" else ("P6", TWELVE_BITS.astype(">u2").tobytes())
    path.write_bytes(f"{magic}\n# a comment\n128 96\n{white}\n".encode() + body)
    assert np.array_equal(read_rgb(path), RGB)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(PhmError, match=r"a\.ppm: the file is cut short"):
        read_rgb(path)


@pytest.mark.parametrize("bits", [12, 16])
def test_twelve_bit_jpeg_2000(tmp_path, bits):
    path = tmp_path / "a.jp2"
    path.write_bytes(imagecodecs.jpeg2k_encode(TWELVE_BITS, bitspersample=bits, reversible=True))
    assert np.array_equal(read_rgb(path), RGB)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("bits", [8, 10])
def test_heic_as_phones_save_it(tmp_path, orientation, bits):
    mode, samples = ("RGB", RGB) if bits == 8 else ("RGB;16", RGB.astype(np.uint16) * 257)
    path, exif = tmp_path / "IMG_1.HEIC", exif_with(orientation).tobytes()
    pillow_heif.encode(mode, (128, 96), samples.tobytes(), path, quality=90, exif=exif)
    assert difference(read_rgb(path), as_shown(orientation)) < 4
    assert image_shape(path) == as_shown(orientation).shape[:2]


def test_arrays_of_bytes_are_not_copied():
    assert np.shares_memory(read_image(RGB).rgb, RGB)
    assert np.shares_memory(read_image(GREY).grey, GREY)


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_every_format_that_is_read_is_written(tmp_path, suffix):
    write_picture(tmp_path / f"a{suffix}", RGB)
    assert difference(read_grey(tmp_path / f"a{suffix}"), GREY) < 5


def test_a_picture_past_the_file_size_limit_is_an_error(tmp_path):
    pytest.importorskip("resource")
    program = """
import resource, sys, numpy
from phm_dask.files.images import write_picture
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
write_picture(sys.argv[1], numpy.random.default_rng(0).integers(0, 255, (99, 99, 3), "uint8"))
"""
    command = [sys.executable, "-B", "-c", program, tmp_path / "a.jpg"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "PhmError: cannot write" in result.stderr and not list(tmp_path.iterdir())
