"""GeoJSON polygons, as a GIS saves them, on the georeferenced scenes that they were drawn on."""

import logging
from collections import defaultdict

import numpy as np

from phm_dask.files import paths
from phm_dask.files.formats.documents import Document, Record, number
from phm_dask.files.formats.finder import Finder
from phm_dask.files.formats.marks import (
    Box,
    Entry,
    Mark,
    from_outline,
    label_among,
    score_among,
    with_next_heading,
)
from phm_dask.files.formats.sizes import shape_if_readable

_IMAGE_KEYS = ("image", "image_id", "filename")
_RASTERS = (".tif", ".tiff", ".jp2")

Feature = tuple[int, Record, np.ndarray]  # its number, its properties, and its (n, 2) points


def recognises(document: Document) -> bool:
    return document.is_json_with("FeatureCollection") or document.is_json_with(
        "Feature", "geometry"
    )


def read(document: Document, finder: Finder) -> list[Entry]:
    """A polygon belongs to the image that it names, or else to each scene that holds its centre."""
    with document.at(""):
        records = list(document.json.get("features", [document.json]))
        crs = (document.json.get("crs") or {}).get("properties", {}).get("name", "EPSG:4326")
    by_name: dict[str, list[Feature]] = defaultdict(list)
    for count, record in enumerate(records, 1):
        with document.at(f"feature {count}"):
            properties = record.get("properties") or {}
            if len(points := _outer_points(record["geometry"] or {})):
                name = next(filter(None, map(properties.get, _IMAGE_KEYS)), "")
                by_name[str(name)].append((count, properties, points))
    if not by_name:
        if records:
            raise document.error("it has no polygons, and points or lines give no boxes")
        return [Entry(finder.own_image(document.path), [])]
    entries, placed = [], set()
    for name, features in by_name.items():
        for image in [finder.image(name, document.path)] if name else _scenes(document, finder):
            if (shape := shape_if_readable(image)) is None:
                entries.append(Entry(image, [], needs_image=document.name))
                placed |= {count for count, _, _ in features}
                continue
            marks = _marks(document, image, shape, crs, features)
            entries += [Entry(image, list(marks.values()))] if marks else []
            placed |= marks.keys()
    if not entries:
        raise document.error(f"none of its polygons lies on the scene, if they are in {crs}")
    if outside := sum(map(len, by_name.values())) - len(placed):
        message = "Left out %d polygons of %s that lie on no scene"
        logging.getLogger("phm_dask").warning(message, outside, document.name)
    entries[0] = entries[0]._replace(others=len(records) - len(placed) - outside)
    return entries


def _outer_points(geometry: Record) -> np.ndarray:
    kind, coordinates = geometry.get("type"), geometry.get("coordinates")
    polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(str(kind)) or []
    points = [point[:2] for polygon in polygons if polygon for point in polygon[0]]
    return np.array([[number(x), number(y)] for x, y in points])


def _scenes(document: Document, finder: Finder) -> list[str]:
    if finder.has_own_image(document.path):
        return [finder.own_image(document.path)]
    near = finder.images_near(document.folder)
    if scenes := [image for image in near if paths.suffix(image) in _RASTERS]:
        return scenes
    raise document.error("no GeoTIFF lies beside it, and no feature has an 'image' property")


def _marks(
    document: Document, image: str, shape: tuple[int, int], crs: str, features: list[Feature]
) -> dict[int, Mark]:
    """Return the marks that lie on a scene, by their features' numbers."""
    with paths.naming(document.path):
        pixels = _to_pixels(np.concatenate([points for _, _, points in features]), crs, image)
    outlines = np.split(pixels, np.cumsum([len(points) for _, _, points in features])[:-1])
    marks = {}
    for (count, properties, _), outline in zip(features, outlines, strict=True):
        centre = (outline.min(axis=0) + outline.max(axis=0)) / 2
        if (centre >= 0).all() and (centre <= shape[::-1]).all():
            with document.at(f"feature {count}"):
                box = _headed(from_outline(outline), properties)
                own = {k: v for k, v in properties.items() if k not in _IMAGE_KEYS}
                marks[count] = Mark(box, label_among(own), score=score_among(properties))
    return marks


def _to_pixels(points: np.ndarray, crs: str, image: str) -> np.ndarray:
    from phm_dask.files.geojson import read_georeference  # isort: skip (it explains the extra)
    import rasterio.transform
    import rasterio.warp

    place = read_georeference(image)
    east, north = np.array(rasterio.warp.transform(crs, place.crs, *points.T))
    if place.crs.is_geographic:  # a scene may count longitudes from 0 to 360
        start = rasterio.transform.xy(place.transform, 0, 0)[0] - 90
        east = (east - start) % 360 + start
    rows, columns = rasterio.transform.rowcol(place.transform, east, north, op=np.positive)
    return np.column_stack([columns, rows])


def _headed(box: Box, properties: Record) -> Box:
    """GeoJSON fixes the direction of a ring, so our own files keep the heading as a property."""
    if properties.get("cx") is None or properties.get("angle") is None:
        return box
    return with_next_heading(box, round((number(properties["angle"], "angle") - box[4]) / 90))
