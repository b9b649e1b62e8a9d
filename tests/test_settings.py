import pytest
from sklearn.base import clone

from phm_dask import Dataset, PhmError, load_model
from phm_dask.data.dataset import LabelledImage, Objects
from phm_dask.files.config import changed_after_training, load_settings, parse_assignments
from phm_dask.settings import Settings
from tests.running import ROOT
from tests.tiny import BlobDetector, blob_detector, blob_image, write_blob_images


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_later_layers_win_key_by_key(tmp_path, encoding):
    file = tmp_path / "mine.yaml"
    file.write_text("search:\n  min_size: 10\n  max_size: 90\ntiles:\nbands: 2\n", encoding)
    texts = parse_assignments(["search.max_size=1e2", "bands=4,3,2", "features.upright = yes"])
    settings = load_settings(file, texts, {"random_state": 3})
    assert (settings.search.min_size, settings.search.max_size) == (10, 100)
    assert (settings.bands, settings.features.upright, settings.random_state) == (
        (4, 3, 2),
        True,
        3,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search.min_sise=3", r"did you mean search\.min_size\?"),
        ("serach.min_size=3", r"did you mean search\.min_size"),
        ("min_angle=3", r"did you mean search\.min_angle"),
        ("randomstate=3", r"did you mean random_state\?"),
        ("search=3", "is a group"),
        ("search.min_size=-1", r"search\.min_size: .* greater than 0"),
        ("search.min_size=.nan", r"search\.min_size"),
        ("bands=0", "bands"),
        ("search.min_size", "key=value"),
        ("bands=[1", "not valid YAML"),
    ],
)
def test_a_mistake_is_one_helpful_line(text, message):
    with pytest.raises(PhmError, match=message) as raised:
        load_settings(parse_assignments([text]))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("file", sorted(ROOT.glob("conf/*.yaml")), ids=lambda file: file.name)
def test_the_presets_load(file):
    assert (load_settings(file) == Settings()) == (file.name == "default.yaml")


def test_only_some_settings_change_after_training():
    trained = load_settings({"codebook.words": 64})
    changed = changed_after_training(trained, {"codebook.words": 64, "search.min_size": 5})
    assert (changed.codebook.words, changed.search.min_size) == (64, 5)
    with pytest.raises(PhmError, match=r"codebook\.words was fixed in training as 64"):
        changed_after_training(trained, {"codebook.words": 32})


def test_parameters_follow_scikit_learn(tmp_path):
    detector = blob_detector(random_state=4, search={"max_size": 50})
    copy = clone(detector)
    assert copy.settings == detector.settings
    with pytest.raises(PhmError, match="no model yet"):
        copy.predict(blob_image([]))
    picture = blob_image([(5, 5, 10, 255)])
    assert len(detector.predict(picture)) == 1
    assert len(detector.set_params(search__min_size=11, random_state=5).predict(picture)) == 0
    detector.save(tmp_path / "m")
    saved = load_model(tmp_path / "m", search__max_size=60).settings
    assert (saved.random_state, saved.search.min_size, saved.search.max_size) == (4, 11, 60)
    with pytest.raises(PhmError, match="did you mean random_state"):
        BlobDetector(random_stat=1)
    with pytest.raises(PhmError, match=r"did you mean search\?"):
        BlobDetector(serch={})
    assert BlobDetector(search={}).settings == load_settings()


def test_fit_checks_labels_and_names_all_missing_images(tmp_path):
    objects = Objects.of([(9, 9, 8, 8, 0), (30, 9, 20, 8, 0)], ["nut", "screw"])
    present = [LabelledImage(image, objects) for image in write_blob_images(tmp_path, 2)]
    assert BlobDetector().fit(Dataset(tuple(present)), ["nut"]).model_.size == 8
    with pytest.raises(PhmError, match="did you mean 'screw'"):
        BlobDetector().fit(Dataset(tuple(present)), ["screws"])
    absent = [LabelledImage(str(tmp_path / f"{name}.png"), objects) for name in "ab"]
    with pytest.raises(PhmError, match=r"a\.png.*b\.png"):
        BlobDetector().fit(Dataset((*present, *absent)))


def test_labels_stay_text_in_a_notebook():
    page = blob_detector(labels=("<b>",))._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
