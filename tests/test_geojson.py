import json

import numpy as np
import pytest

from phm_dask import PhmError
from tests.tiny import blob_detector, blob_image

rasterio = pytest.importorskip("rasterio")
shapely = pytest.importorskip("shapely.geometry")

LOCAL = 'LOCAL_CS["site grid",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'


def write_scene(folder, crs, west, north):
    """Write 64 px of 0.001 units each, with a blob from x = 20 to 40."""
    path, place = str(folder / "scene.tif"), rasterio.Affine(0.001, 0, west, 0, -0.001, north)
    with rasterio.open(path, "w", "GTiff", 64, 64, 1, crs, place, "uint8") as file:
        file.write(blob_image([(20, 10, 20, 255)]), 1)
    return path


@pytest.mark.parametrize(
    ("west", "spans"),
    [
        (200, [(-159.98, -159.96)]),
        (359.97, [(-0.01, 0.01)]),
        (179.975, [(179.995, 180), (-180, -179.985)]),
        (-180.025, [(179.995, 180), (-180, -179.985)]),
    ],
)
def test_longitudes_lie_within_180_degrees(tmp_path, west, spans):
    blob_detector().detect_to(write_scene(tmp_path, "EPSG:4326", west, 10), tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    outline = shapely.shape(feature["geometry"])
    parts = getattr(outline, "geoms", [outline])
    assert np.allclose([part.bounds[::2] for part in parts], spans, rtol=0, atol=1e-8)
    assert outline.is_valid and all(part.exterior.is_ccw for part in parts)
    assert outline.area == pytest.approx(0.02**2) and feature["properties"]["heading"] == 90


@pytest.mark.parametrize(
    ("crs", "message"), [(LOCAL, "is in a local coordinate system"), ("EPSG:4326", "do not suit")]
)
def test_a_scene_that_is_not_on_earth_is_refused(tmp_path, crs, message):
    from phm_dask.files.geojson import read_georeference

    with pytest.raises(PhmError, match=rf"scene\.tif.*{message}"):
        read_georeference(write_scene(tmp_path, crs, 500, 4000))
