"""Both methods with the smallest real network, which is downloaded by name."""

import json
import pickle
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from phm_dask import Dataset, HighOrderClassifier, PairHoughDetector, PhmError, cluster, load_model
from phm_dask.data.image import Image
from phm_dask.demo.scenes import Scenery, make_scene, write_scenes
from phm_dask.features.octaves import Octaves
from phm_dask.files.networks import load_network
from phm_dask.geometry.boxes import angle_error
from phm_dask.geometry.overlap import iou
from phm_dask.pairhough.folds import ALL_FOLDS
from phm_dask.pairhough.pretrained.descriptor import NetworkDescriptor
from phm_dask.settings.features import SearchSettings
from phm_dask.storage.trees import fingerprint
from tests.running import phm
from tests.test_weak_colour import FISH, scenes

pytest.importorskip("timm", reason="needs the pretrained extra")
torch = pytest.importorskip("torch")
hub = pytest.importorskip("huggingface_hub")

SMALLEST = "timm/mobilenetv3_small_100.lamb_in1k"
TWINS, ANY_ANGLE = ("orange", "blue"), replace(FISH, angles=(0, 360))
GREY_DETECTOR = {"ranking": {"colour": False, "effort": 0.2}, "voting": {"dense": False}}
FEW_WORDS = {"weak": {"words": 2, "order": 1, "colour": 0, "classify_by_windows": False}}


@pytest.fixture(scope="module")
def network():
    return load_network(SMALLEST)


@pytest.fixture
def folder(network, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(hub.hf_hub_download(SMALLEST, name), tmp_path)
    return tmp_path


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("something was downloaded")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(hub, "hf_hub_download", refuse)


def twins_detector():
    """Without the network, it cannot tell the two colours of fish apart."""
    return PairHoughDetector(pretrained=SMALLEST, **GREY_DETECTOR).fit(scenes(TWINS, 18, seed=1))


def shapes(count, seed):
    kinds = [(("fish",), ("board",), ())[index % 3] for index in range(count)]
    pictures = [make_scene(replace(FISH, kinds=k), seed, i)[0] for i, k in enumerate(kinds)]
    return Dataset.from_arrays(pictures, None, [*map(list, kinds)])


def shapes_classifier():
    return HighOrderClassifier(pretrained=SMALLEST, **FEW_WORDS).fit(shapes(48, seed=1))


@pytest.fixture(scope="module")
def detector():
    return twins_detector()


@pytest.fixture(scope="module")
def classifier():
    return shapes_classifier()


def test_features_are_those_of_timm(network):
    import timm

    picture = make_scene(Scenery(shape=(96, 128)))[0]
    reference = timm.create_model(f"hf-hub:{SMALLEST}", pretrained=True, num_classes=0).eval()
    inputs = (picture / 255 - network.mean) / network.spread
    with torch.inference_mode():
        expected = reference(torch.tensor(inputs).float().permute(2, 0, 1)[None]).numpy()
    seen = network.describe(picture[None])
    np.testing.assert_allclose(seen.pooled, expected, atol=1e-3)
    assert (seen.middle.shape[1:3], seen.last.shape[1:3]) == ((6, 8), (3, 4))


def test_hypercolumns_hold_each_cells_colour_and_the_early_maps(network):
    import timm

    picture = make_scene(Scenery(shape=(96, 128)))[0]
    reference = timm.create_model(f"hf-hub:{SMALLEST}", pretrained=True, features_only=True).eval()
    inputs = (picture / 255 - network.mean) / network.spread
    with torch.inference_mode():
        maps = reference(torch.tensor(inputs).float().permute(2, 0, 1)[None])
    fine, own, coarse = (each[0].permute(1, 2, 0).numpy() for each in maps[1:4])
    means = [
        each.reshape(12, n, 16, n, -1).mean(axis=(1, 3)) for each, n in ((inputs, 8), (fine, 2))
    ]
    expected = np.dstack([*means, own, cv2.resize(coarse, (16, 12))])
    np.testing.assert_allclose(network.hypercolumns(picture, 8), expected, atol=2e-3)
    for found, each in zip(
        network.early_maps(np.stack([picture] * 12)), (own, coarse), strict=True
    ):
        np.testing.assert_allclose(found, [each] * 12, atol=2e-3)


@pytest.mark.parametrize("deep", [False, True])
def test_a_descriptor_is_the_same_alone_and_in_a_batch(deep, network):
    descriptor = NetworkDescriptor(network, 128, 64, 0.0, deep)
    crops = np.stack([make_scene(Scenery(shape=(64, 128)), 0, index)[0] for index in range(20)])
    features = descriptor.describe(crops)
    assert features.shape == (20, sum(descriptor.lengths))
    np.testing.assert_allclose(features[-1:], descriptor.describe(crops[-1:]), atol=1e-4)
    assert np.linalg.norm(features[0] - features[1]) > 0.1


def test_a_crop_follows_its_box(network):
    picture, descriptor = make_scene(Scenery())[0], NetworkDescriptor(network, 64, 32, 0.0, True)
    boxes = np.array([[100, 80, 64, 32, 0], [100, 80, 64, 32, 90.0]])
    level, rotated = descriptor.crops(Octaves(picture), boxes)
    np.testing.assert_array_equal(level, picture[64:96, 68:132])
    np.testing.assert_array_equal(rotated, np.rot90(picture[48:112, 84:116]))


def test_the_network_runs_on_one_thread_and_leaves_pytorch_as_it_was(network):
    fresh, threads, state = replace(network), [], torch.get_rng_state()
    fresh._module.conv_stem.register_forward_hook(
        lambda *_: threads.append(torch.get_num_threads())
    )
    torch.set_num_threads(2)
    pictures = np.zeros((1, 64, 64, 3), np.uint8)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fresh.describe, [pictures] * 6))
    fresh.describe(pictures)
    assert threads == [1] * 7
    assert torch.get_num_threads() == 2
    assert torch.equal(state, torch.get_rng_state())
    assert len(pickle.dumps(fresh)) < 1.1 * fresh.weights.nbytes  # workers get the weights once


def test_a_folder_serves_as_the_name_does(network, folder, offline):
    np.testing.assert_array_equal(load_network(str(folder)).weights, network.weights)


def _with_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "never loaded"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "safetensors is damaged"),
        (lambda f: (f / "config.json").write_text('{"model_type": "vit"}'), "not a timm model's"),
        (lambda f: _with_config(f, architecture="resnet18"), "do not fit resnet18"),
        (lambda f: _with_config(f, architecture="unheard_of"), "no architecture named"),
        (shutil.rmtree, "neither a local folder nor a name"),
    ],
)
def test_a_bad_folder_is_named(spoil, message, folder, offline):
    spoil(folder)
    with pytest.raises(PhmError, match=message) as raised:
        load_network(str(folder))
    assert folder.name in str(raised.value)


def test_a_failed_download_is_one_line(monkeypatch):
    def fail(*_):
        raise ConnectionError("a long\nstory")

    monkeypatch.setattr(hub, "hf_hub_download", fail)
    with pytest.raises(PhmError, match=r"^cannot download config.json of timm/other .*FOLDER$"):
        load_network("timm/other")


def test_a_timeout_of_decades_does_not_stop_the_download(network, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    hub.close_session()  # only a new connection would overflow
    np.testing.assert_array_equal(load_network(SMALLEST).weights, network.weights)


@pytest.mark.parametrize("name", [f"hf-hub:{SMALLEST}", "local-dir:.", "os.system"])
def test_a_stored_architecture_is_only_ever_one_of_timms_own(name, network, offline):
    with pytest.raises(PhmError, match="no architecture named"):
        replace(network, architecture=name)


def test_the_network_tells_look_alikes_apart_at_any_angle(detector):
    assert f"{SMALLEST}, kept" in detector.summary()["pretrained network"]
    test, plain = scenes(TWINS, 16, seed=2, scenery=ANY_ANGLE), pickle.loads(pickle.dumps(detector))
    plain.model_ = replace(plain.model_, rescorer=None)
    assert detector.score(test) > max(0.9, plain.score(test) + 0.1)


def test_the_segmenter_finds_objects_that_the_ranker_never_proposed(detector):
    model, found = detector.model_, []
    for item in scenes(TWINS, 8, seed=6, scenery=ANY_ANGLE):
        image = model.working_image(Image(item.image.pixels))
        (proposed,) = model.propose(image, SearchSettings(), [ALL_FOLDS])
        nothing = model.shortlist(model.rank(image, proposed, ALL_FOLDS))[:0]
        best = model.report(model.rescorer.rescore(image, nothing))[:1]
        overlaps = iou(best.boxes, item.objects.boxes)
        found.append((overlaps > 0.5)[best.labels[:, None] == item.objects.labels].any())
    assert sum(found) >= 6


def test_the_search_range_holds_after_boxes_have_moved(detector):
    narrow = pickle.loads(pickle.dumps(detector))
    narrow.set_params(search={"min_angle": -20, "max_angle": 20, "max_size": 85})
    images = [item.image.pixels for item in scenes(TWINS, 8, seed=3)]
    boxes = np.vstack([narrow.predict(image, min_score=0).boxes for image in images])
    assert np.abs(angle_error(boxes[:, 4], 0)).max() <= 20
    assert boxes[:, 2:4].max() <= 85


@pytest.mark.parametrize("shape", [(1, 1), (8, 900), (200, 200, 3)])
def test_blank_images_of_any_shape_hold_nothing(shape, detector, classifier):
    blank = np.full(shape, 90, np.uint8)
    assert not len(detector.predict(blank))
    assert np.isfinite(list(classifier.scores(blank).values())).all()


def test_the_networks_words_classify_where_gradients_do_not(classifier):
    assert f"{SMALLEST}, kept" in classifier.summary()["pretrained network"]
    test, plain = shapes(45, seed=2), pickle.loads(pickle.dumps(classifier))
    plain.model_ = replace(plain.model_, pretrained=None)
    assert classifier.score(test) > max(0.8, plain.score(test) + 0.1)


def test_saved_models_hold_their_weights(detector, classifier, tmp_path, offline):
    picture = scenes(TWINS, 1, seed=4).images[0].image.pixels
    detector.save(tmp_path / "detector.zarr")
    classifier.save(tmp_path / "weak.zarr")
    found, expected = (
        load_model(tmp_path / "detector.zarr").predict(picture),
        detector.predict(picture),
    )
    assert len(found) == 1
    np.testing.assert_array_equal(found.boxes, expected.boxes)
    np.testing.assert_array_equal(found.scores, expected.scores)
    assert load_model(tmp_path / "weak.zarr").scores(picture) == classifier.scores(picture)


@pytest.mark.filterwarnings("ignore:Sending large graph")  # a lazy table holds its model
def test_a_cluster_trains_and_detects_as_threads_do(detector, classifier):
    images = [item.image.pixels for item in scenes(TWINS, 4, seed=5)]
    expected = detector.detect(images).compute()
    with cluster(workers=2):
        assert fingerprint(twins_detector().model_) == fingerprint(detector.model_)
        assert fingerprint(shapes_classifier().model_) == fingerprint(classifier.model_)
        assert detector.detect(images).compute().equals(expected)


def test_a_network_that_does_not_help_is_left_out(tmp_path, capsys):
    data = write_scenes(tmp_path, 9, Scenery(("fish",), clutter=0), seed=1)
    options = ["--pretrained", "--set", f"pretrained={SMALLEST}", "--set", "ranking.effort=0.3"]
    assert phm("train", data, "-o", tmp_path / "model.zarr", *options) == 0
    assert f"{SMALLEST}, not kept" in capsys.readouterr().out
    assert load_model(tmp_path / "model.zarr").model_.rescorer is None
