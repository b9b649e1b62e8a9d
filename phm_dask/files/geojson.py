"""Detections in georeferenced scenes as GeoJSON (RFC 7946): polygons in WGS 84, with headings."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from phm_dask.data.detections import Detections
from phm_dask.errors import PhmError
from phm_dask.files import output, paths
from phm_dask.geometry.boxes import BOX_COLUMNS, corners

try:
    import rasterio
    import rasterio.warp
except ImportError:
    raise PhmError("GeoJSON needs rasterio: pip install 'phm_dask[geo]'") from None

_ECCENTRICITY_SQUARED = 6.69437999014e-3  # of the WGS 84 ellipsoid


@dataclass(frozen=True)
class Georeference:
    """Where an image's pixels lie on Earth."""

    crs: Any
    transform: Any  # an affine transform, or ground control points

    def to_degrees(self, points: np.ndarray) -> np.ndarray:
        """Turn (..., 2) pixel coordinates into longitudes and latitudes."""
        x, y = points.reshape(-1, 2).T
        east, north = rasterio.transform.xy(self.transform, y, x, offset="ul")
        degrees = rasterio.warp.transform(self.crs, "EPSG:4326", east, north)
        return np.column_stack(degrees).reshape(points.shape)


def read_georeference(path: str) -> Georeference:
    system, inner = paths.filesystem(path)
    with paths.naming(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(inner, opener=system if paths.is_url(path) else None) as scene:
            points, their_crs = scene.gcps
            if scene.crs and not scene.transform.is_identity:
                return Georeference(scene.crs, scene.transform)
            if points and their_crs:
                return Georeference(their_crs, points)
    raise PhmError(f"{paths.redact(path)} is not georeferenced, and GeoJSON needs that")


def write_geojson(path: str, scenes: Iterable[tuple[str, Georeference, Detections]]) -> None:
    """Write one feature a detection, with the native table's columns and a compass ``heading``."""
    features = (json.dumps(feature) for scene in scenes for feature in _features(*scene))
    with output.new_file(path) as file:
        file.write(b'{"type": "FeatureCollection", "features": [\n')
        file.write(",\n".join(features).encode())
        file.write(b"\n]}\n")


def _features(image: str, place: Georeference, found: Detections) -> Iterator[dict[str, Any]]:
    if not len(found):
        return
    with paths.naming(image, "locate the objects of"):
        outlines = place.to_degrees(corners(found.boxes))
    # A box on the antimeridian stays in one piece, rather than wrapping around the globe.
    outlines[..., 0] = np.unwrap(outlines[..., 0], period=360)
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
        geometry = {"type": "Polygon", "coordinates": [_anticlockwise_ring(outline)]}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _compass_heading(outline: np.ndarray) -> float:
    """Degrees clockwise from true north. The first side of an outline runs along the heading."""
    east, north = outline[1] - outline[0] + outline[2] - outline[3]
    latitude = np.radians(outline[:, 1].mean())
    # A degree of longitude against one of latitude: the ratio of the two radii of curvature.
    radii = (1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2) / (1 - _ECCENTRICITY_SQUARED)
    return round(float(np.degrees(np.arctan2(east * np.cos(latitude) * radii, north))), 3) % 360


def _anticlockwise_ring(outline: np.ndarray) -> list[list[float]]:
    (ax, ay), (bx, by) = outline[1] - outline[0], outline[2] - outline[1]
    order = [0, 1, 2, 3, 0] if ax * by - ay * bx > 0 else [0, 3, 2, 1, 0]
    return outline[order].round(9).tolist()
