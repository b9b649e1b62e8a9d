"""Detections in georeferenced scenes as GeoJSON (RFC 7946): polygons in WGS 84, with headings."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import images, output, paths
from phm_dask.geometry.boxes import BOX_COLUMNS, corners

try:
    import rasterio
    import rasterio.control
    import rasterio.warp
except ImportError:
    raise PhmError("GeoJSON needs rasterio: pip install 'phm_dask[geo]'") from None

_ECCENTRICITY_SQUARED = 6.69437999014e-3  # of the WGS 84 ellipsoid


@dataclass(frozen=True)
class Georeference:
    """Where an image's pixels lie on Earth."""

    crs: rasterio.crs.CRS
    transform: rasterio.Affine | list[rasterio.control.GroundControlPoint]

    def to_degrees(self, points: np.ndarray) -> np.ndarray:
        """Convert (..., 2) pixel coordinates into longitudes and latitudes."""
        x, y = points.reshape(-1, 2).T
        east, north = rasterio.transform.xy(self.transform, y, x, offset="ul")
        degrees = rasterio.warp.transform(self.crs, "EPSG:4326", east, north)
        return np.column_stack(degrees).reshape(points.shape)


def read_georeference(path: str) -> Georeference:
    """Refuse a scene whose pixels cannot be placed on Earth, before any work is spent on it."""
    name = paths.redact(path)
    system, inner = paths.filesystem(path)
    with paths.naming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(inner, opener=system if paths.is_url(path) else None) as scene:
            points, their_crs = scene.gcps
            if scene.crs and not scene.transform.is_identity:
                place = Georeference(scene.crs, scene.transform)
            elif points and their_crs:
                place = Georeference(their_crs, points)
            else:
                raise PhmError(f"{name} is not georeferenced, and GeoJSON needs that")
            shape = scene.shape
    if not (place.crs.is_geographic or place.crs.is_projected):
        raise PhmError(f"{name} is in a local coordinate system, and GeoJSON needs one on Earth")
    if shape != images.image_shape(path) or images.exif_orientation(path) != 1:
        raise PhmError(f"the georeference of {name} is that of a thumbnail, or of unrotated pixels")
    with paths.naming(path, "find the longitudes and latitudes of"):
        if not abs(place.to_degrees(np.array(shape[::-1]) / 2)[1]) <= 90:
            raise ValueError("its coordinates do not suit its coordinate system")
    return place


def write_geojson(path: str, scenes: Iterable[tuple[str, Georeference, Detections]]) -> None:
    """Write one feature a detection, with the native table's columns and a compass ``heading``."""
    features = (json.dumps(feature) for scene in scenes for feature in _features(*scene))
    with output.new_file(path) as file:
        file.write(b'{"type": "FeatureCollection", "features": [\n')
        file.write(",\n".join(features).encode())
        file.write(b"\n]}\n")


def _features(image: str, place: Georeference, found: Detections) -> Iterator[dict[str, object]]:
    if not len(found):
        return
    with paths.naming(image, "locate the objects of"):
        outlines = place.to_degrees(corners(found.boxes))
    # Each outline becomes one piece that begins within ±180°, even in a raster from 0 to 360°.
    longitudes = np.unwrap(outlines[..., 0], period=360)
    outlines[..., 0] = longitudes - (longitudes.min(axis=1, keepdims=True) + 180) // 360 * 360
    for outline, box, label, score in zip(
        outlines, found.boxes.tolist(), found.labels, found.scores, strict=True
    ):
        properties = {
            "image": image,
            "label": str(label),
            "score": float(score),
            "heading": _compass_heading(outline),
            **dict(zip(BOX_COLUMNS, box, strict=True)),
        }
        yield {"type": "Feature", "geometry": _geometry(outline), "properties": properties}


def _compass_heading(outline: np.ndarray) -> float:
    """Degrees clockwise from true north. The first side of an outline runs along the heading."""
    east, north = outline[1] - outline[0] + outline[2] - outline[3]
    latitude = np.radians(outline[:, 1].mean())
    # A degree of longitude against one of latitude: the ratio of the two radii of curvature.
    radii = (1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2) / (1 - _ECCENTRICITY_SQUARED)
    return round(float(np.degrees(np.arctan2(east * np.cos(latitude) * radii, north))), 3) % 360


def _geometry(outline: np.ndarray) -> dict[str, object]:
    """Make an anticlockwise polygon, or two where the antimeridian cuts it (RFC 7946, 3.1.9)."""
    (ax, ay), (bx, by) = outline[1] - outline[0], outline[2] - outline[1]
    ring = outline[[0, 1, 2, 3, 0] if ax * by - ay * bx > 0 else [0, 3, 2, 1, 0]].round(9)
    if ring[:, 0].max() <= 180:
        return {"type": "Polygon", "coordinates": [ring.tolist()]}
    parts = _beside_antimeridian(ring, -1), _beside_antimeridian(ring, 1) - (360, 0)
    return {"type": "MultiPolygon", "coordinates": [[part.round(9).tolist()] for part in parts]}


def _beside_antimeridian(ring: np.ndarray, side: int) -> np.ndarray:
    """Clip a closed ring to the west (-1) or the east (1) of longitude 180."""
    points = []
    for start, end in pairwise(ring):
        here, there = side * (start[0] - 180), side * (end[0] - 180)
        if here >= 0:
            points.append(start)
        if here * there < 0:
            points.append(start + (end - start) * here / (here - there))
    return np.array([*points, points[0]])
