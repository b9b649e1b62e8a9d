import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
import zarr

from phm_dask import PhmError, load_model
from phm_dask.files import output
from phm_dask.graphs.cluster import shared
from phm_dask.settings import Settings
from phm_dask.settings.features import FeatureSettings
from phm_dask.storage import store, trees
from phm_dask.storage.schema import FORMAT_VERSION, Record, records
from tests.running import contents
from tests.tiny import BlobDetector, blob_detector


@dataclass(frozen=True)
class Leaf:
    values: np.ndarray


@dataclass(frozen=True)
class Twig:
    number: float = 1.0


@dataclass(frozen=True)
class Tree:
    parts: tuple[Leaf | Twig, ...]
    features: FeatureSettings
    spare: Leaf | None
    plain: tuple


_ARRAYS = "int32[n, 2] | float32[n] | bool[n] | float64[n, m] | complex64[n]"
records()["Leaf"] = Record.of(f"{__name__}:Leaf", {"values": _ARRAYS})
records()["Twig"] = Record.of(f"{__name__}:Twig", {"stored_number": "float as number"})
records()["Tree"] = Record.of(
    f"{__name__}:Tree",
    {
        "parts": "list of Leaf | Twig",
        "features": "FeatureSettings",
        "spare": "Leaf | none",
        "plain": "list of str | float | bool | none",
    },
)


def tree(seed=0):
    rng = np.random.default_rng(seed)
    arrays = [
        rng.integers(0, 9, (300_000, 2)).astype(np.int32),
        np.zeros(400_000, np.float32),
        rng.random(3) > 0.5,
        rng.random((2, 3)).T,
        (rng.random(4) * 1j).astype(np.complex64),
        np.empty((0, 5)),
    ]
    parts = (*map(Leaf, arrays), Twig(float("inf")), Twig(np.float32(0.1)))
    return Tree(parts, FeatureSettings(zoom=2), None, ("écrou", 1, 0.1, True, None))


def load(path):
    return store.open_model(str(path)).read()[0]


@pytest.fixture
def saved(tmp_path):
    store.save_model(str(tmp_path / "m.zarr"), tree(), Settings())
    return tmp_path / "m.zarr"


def test_round_trip(saved):
    loaded, original = load(saved), tree()
    for ours, theirs in zip(loaded.parts[:-2], original.parts, strict=False):
        np.testing.assert_array_equal(ours.values, theirs.values, strict=True)
        assert ours.values.flags.carray  # contiguous, aligned and writable
    assert loaded.parts[-2:] == original.parts[-2:]
    assert type(loaded.parts[-1].number) is np.float32
    assert replace(loaded, parts=()) == replace(original, parts=())
    assert trees.fingerprint(loaded) == trees.fingerprint(original) != trees.fingerprint(tree(1))


def test_it_is_a_compressed_zarr_group_with_repeatable_bytes(saved, tmp_path):
    group = zarr.open_group(saved, mode="r")
    table = group[group.attrs["arrays"]]["model.parts.0.values"]
    np.testing.assert_array_equal(table[...], tree().parts[0].values)
    assert sum(map(len, contents(saved).values())) < 1e6
    store.save_model(str(tmp_path / "again"), tree(), Settings())
    assert contents(tmp_path / "again") == contents(saved)


def test_damage_to_any_file_is_named(saved):
    for name, data in contents(saved).items():
        (saved / name).write_bytes(data[:-1])
        with pytest.raises(PhmError, match=f"damaged: {name}"):
            load(saved)
        (saved / name).unlink()
        with pytest.raises(PhmError, match=f"damaged: {name} is missing"):
            load(saved)
        (saved / name).write_bytes(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": FORMAT_VERSION + 1}, "newer"), ({"settings": {}}, "damaged")],
)
def test_a_changed_manifest(saved, change, message):
    root = json.loads((saved / "zarr.json").read_text())
    root["attributes"].update(change)
    (saved / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(PhmError, match=message):
        load(saved)


def test_a_kind_of_model_that_this_release_lacks(saved):
    with pytest.raises(PhmError, match="newer"):
        load_model(saved)


def test_only_a_model_is_replaced_and_only_when_asked(saved, tmp_path):
    with pytest.raises(PhmError, match="--overwrite"):
        store.save_model(str(saved), tree(1), Settings())
    with pytest.raises(PhmError, match="not a model"):
        store.save_model(str(tmp_path), tree(1), Settings(), overwrite=True)
    store.save_model(str(saved), tree(1), Settings(), overwrite=True)
    assert trees.fingerprint(load(saved)) == trees.fingerprint(tree(1))
    assert len(list(saved.iterdir())) == 2


def test_a_failure_at_any_write_keeps_the_old_model_or_none(saved, tmp_path, monkeypatch):
    write = output.write_bytes
    for healthy in range(len(contents(saved))):
        for target in (saved, tmp_path / "new.zarr"):
            allowed = iter(range(healthy))

            def failing(path, data, allowed=allowed):
                if next(allowed, None) is None:
                    raise PhmError("disk full")
                write(path, data)

            monkeypatch.setattr(output, "write_bytes", failing)
            with pytest.raises(PhmError, match="disk full"):
                store.save_model(str(target), tree(1), Settings(), overwrite=True)
        assert trees.fingerprint(load(saved)) == trees.fingerprint(tree())
        assert list(tmp_path.iterdir()) == [saved]


def test_caches_are_neither_saved_nor_sent(tmp_path):
    detector = blob_detector(search={"min_size": 3})
    assert detector.model_.cache.nbytes > 1e6
    assert len(pickle.dumps(shared(detector.model_))) < 1e4
    detector.save(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert type(loaded) is BlobDetector
    assert "cache" not in vars(loaded.model_)
    assert loaded.settings == detector.settings
