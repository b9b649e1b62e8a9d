"""Arrays go through the graphs as paths do."""

import cloudpickle
import numpy as np
import pytest

from phm_dask import load_dataset
from phm_dask.data.image import NamedArray
from phm_dask.files.images import read_grey
from phm_dask.graphs import batches, survey
from phm_dask.graphs.tasks import Detect
from tests.tiny import blob_detector, blob_image, write_blob_images


def task_of(**settings):
    detector = blob_detector(**settings)
    return Detect(detector.model_, detector.detection_settings)


def test_arrays_and_paths_mix(tmp_path):
    file = write_blob_images(tmp_path, 2)[1]
    sources = [NamedArray("a", blob_image([(9, 9, 20, 200)])), file, NamedArray("b", np.zeros(3))]
    found = batches.outcomes(task_of(), sources).compute(scheduler="sync")
    assert [outcome.image for outcome in found] == ["a", file, "b"]
    assert found[0].result.boxes.tolist() == [[19, 19, 20, 20, 0]]
    assert "not an image" in found[2].error


@pytest.mark.parametrize("tile", [None, 256])
def test_an_array_is_in_the_graphs_once(monkeypatch, tile):
    array, sent, compute = blob_image([(9, 9, 20, 200)], (1000, 1000)), [], survey.compute
    monkeypatch.setattr(survey, "compute", lambda bag, title: sent.append(bag) or compute(bag))
    sent.append(batches.outcomes(task_of(tiles={"size": tile}), [NamedArray("a", array)]))
    size = sum(len(cloudpickle.dumps(node)) for bag in sent for node in dict(bag.dask).values())
    assert array.nbytes < size < 1.5 * array.nbytes


@pytest.mark.parametrize("format", ["dota", "labelme", "voc", "yolo", "yolo-obb"])
def test_exported_folders_hold_the_arrays_as_images(tmp_path, format):
    array = blob_image([(9, 9, 20, 200)])
    blob_detector().detect_to([array], tmp_path / "out", format=format)
    (item,) = load_dataset(tmp_path / "out")
    assert np.array_equal(read_grey(item.image), array) and len(item.objects) == 1
