from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from phm_dask import Detections, PhmError, load_model
from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.detection.nms import OverlapLimits
from phm_dask.files.tiffs import TiffScene
from phm_dask.geometry.overlap import iou
from phm_dask.tiling import merge_tiles, tiles_for
from tests.tiny import blob_detector, blob_image

SMALL_TILES = {"size": 196}  # with the overlap of 68 px, the first seams are at 162


def tiles_of(shape, detector):
    return tiles_for(shape, detector.model_, detector.settings)


def scattered(seed=0, shape=(700, 900)):
    rng = np.random.default_rng(seed)
    places = [(x, y) for x in range(0, shape[1] - 45, 45) for y in range(0, shape[0] - 45, 45)]
    squares = [
        (x + rng.integers(20), y + rng.integers(20), rng.integers(4, 25), rng.integers(60, 256))
        for x, y in places
    ]
    return blob_image(squares, shape)


def as_rows(found):
    return sorted(map(tuple, np.column_stack([found.boxes, found.scores])))


def test_tiles_cover_the_image_and_hold_their_objects_whole():
    rng = np.random.default_rng(0)
    for _ in range(200):
        size, length = rng.integers(8, 200), rng.integers(1, 6000)
        side = int(2.25 * size + 82 + rng.integers(900))
        spans = [
            t.columns for t in tiles_of((1, length), blob_detector(size, tiles={"size": side}))
        ]
        assert (spans[0].pixels.start, spans[-1].pixels.stop) == (0, length)
        assert all(0 < span.pixels.stop - span.pixels.start <= side for span in spans)
        for left, right in pairwise(spans):
            assert right.low < left.high
            seam = (right.low + left.high) / 2
            assert min(left.pixels.stop - seam, seam - right.pixels.start) > size / np.sqrt(2)


def test_ordinary_scenes_and_photos_of_large_objects_stay_whole():
    assert len(tiles_of((2560, 2560), blob_detector(260))) == 1
    assert len(tiles_of((3024, 4032), blob_detector(np.inf))) == 1
    assert len(tiles_of((14400, 14400), blob_detector(260))) == 49


@pytest.mark.parametrize("seed", range(3))
def test_tiled_equals_whole(seed):
    scene = scattered(seed)
    tiled = blob_detector(tiles=SMALL_TILES).predict(scene, min_score=0)
    assert as_rows(tiled) == as_rows(blob_detector().predict(scene, min_score=0))
    assert np.all(np.diff(tiled.scores) <= 0)


def test_a_real_model_finds_the_same_in_tiles():
    path = Path(__file__).parent / "stored" / "format-1" / "default.zarr"
    detector = load_model(path, search={"max_size": 110})
    scenes = [make_scene(Scenery(detector.model_.labels), 5, n)[0] for n in range(9)]
    mosaic = np.vstack([np.hstack(scenes[n : n + 3]) for n in (0, 3, 6)])
    whole = detector.predict(mosaic)
    tiled = detector.set_params(tiles__size=480).predict(mosaic)
    assert len(tiles_of(mosaic.shape, detector)) >= 6
    assert len(tiled) == len(whole) >= 24
    overlaps = iou(whole.boxes, tiled.boxes)
    twins = tiled[overlaps.argmax(axis=1)]
    assert overlaps.max(axis=1).min() > 0.9
    assert twins.labels.tolist() == whole.labels.tolist()
    np.testing.assert_allclose(twins.scores, whole.scores, atol=0.05)


def test_an_object_where_four_tiles_meet_is_found_once():
    detector = blob_detector(tiles=SMALL_TILES)
    assert len(tiles_of((324, 324), detector)) == 4
    found = detector.predict(blob_image([(150, 150, 24, 255)], (324, 324)))
    assert found.boxes.tolist() == [[162, 162, 24, 24, 0]]


def test_tiles_that_disagree_about_the_side_of_a_seam_keep_the_better_box():
    tiles = tiles_of((100, 324), blob_detector(tiles=SMALL_TILES))
    left = Detections.of([(164, 50, 24, 24, 0)], ["a"], [0.7])
    right = Detections.of([(160, 50, 24, 24, 0), (160, 80, 24, 24, 0)], ["a", "a"], [0.9, 0.6])
    assert tiles[0].holds(left).all()
    assert tiles[1].holds(right).all()
    assert merge_tiles(tiles, [left, right], OverlapLimits(0.4, 0.8)).scores.tolist() == [0.9, 0.6]


@pytest.mark.parametrize(
    ("label", "limits", "kept"),
    [
        ("b", OverlapLimits(0.35, 0.8, 0.5), 2),  # another class may overlap more
        ("b", OverlapLimits(0.35, 0.8, 0.4), 1),
        ("a", OverlapLimits(0.5, 0.8, 0.5), 2),  # and so may a crowded class
        ("a", OverlapLimits(0.35, 0.8, 0.5), 1),
        ("a", OverlapLimits(0.5, 0.6), 1),
    ],
)
def test_tiles_merge_by_the_rule_of_the_untiled_model(label, limits, kept):
    tiles = tiles_of((100, 324), blob_detector(tiles=SMALL_TILES))
    left = Detections.of([(158, 50, 24, 24, 0)], ["a"], [0.9])
    right = Detections.of([(167, 50, 24, 24, 0)], [label], [0.8])  # IoU 0.45
    assert len(merge_tiles(tiles, [left, right], limits)) == kept


@pytest.mark.parametrize("name", ["scene.tif", "scene.png"])
def test_a_graph_spreads_the_tiles_and_agrees_with_predict(tmp_path, name):
    scene, detector = scattered(), blob_detector(tiles=SMALL_TILES)
    Image.fromarray(scene).save(tmp_path / name)
    frame = detector.detect(tmp_path / name)
    tile_tasks = [key for key in frame.optimize().dask if "run_tile" in str(key)]
    assert len(tile_tasks) >= len(tiles_of(scene.shape, detector)) > 20
    expected = detector.predict(scene).to_pandas()
    assert frame.compute().iloc[:, 1:].to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_tiff_is_read_by_window_in_the_chosen_band(tmp_path, monkeypatch):
    scene = scattered()
    bands = np.dstack([0 * scene] * 4 + [scene])
    options = {"tile": (128, 128), "photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(tmp_path / "scene.tif", bands, **options)
    expected = as_rows(blob_detector().predict(scene))
    monkeypatch.delattr(TiffScene, "decode")  # which decodes whole images
    detector = blob_detector(tiles=SMALL_TILES, bands=5)
    assert as_rows(detector.predict(tmp_path / "scene.tif")) == expected


def test_tiles_that_cannot_work_are_refused():
    with pytest.raises(PhmError, match="use at least"):
        tiles_of((999, 999), blob_detector(100, tiles={"size": 128}))
    with pytest.raises(PhmError, match="limit"):
        tiles_of((10**5, 10**5), blob_detector(10**4))
