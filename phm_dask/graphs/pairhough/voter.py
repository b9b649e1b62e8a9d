"""Training the voter: key points, codebook, voting table and density estimator."""

from collections.abc import Sequence
from typing import Any

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.scenes import Material
from phm_dask.pairhough.table import ROW, KeyedRows, VotingTable
from phm_dask.pairhough.training import tuning, words
from phm_dask.pairhough.training.copies import Copy, copies_of, rows_of
from phm_dask.pairhough.training.plan import share_out
from phm_dask.pairhough.training.scenes import Scene
from phm_dask.pairhough.voter import Vocabulary, Voter
from phm_dask.seeds import generator
from phm_dask.settings import Settings
from phm_dask.settings.detector import PairSettings
from phm_dask.settings.features import FeatureSettings

MOST_ROWS = 900_000  # in the table, which bounds the model's size
MOST_ROWS_OF_KEY = 8  # which bounds the votes of a pair
_MOST_ROWS_OF_WORD = 192  # likewise, for a key point that votes alone
_COPIES, _COPIES_OF_CLASS, _COPIES_OF_OBJECT = 4000, 300, 60  # in all, at least, and at most
_COLUMNS = {"key": "int64", "draw": "int32", **dict.fromkeys(ROW, "int16")}

SceneCopies = tuple[int, list[Copy]]


def train_voter(material: Material, settings: Settings) -> tuple[Voter, tuning.Trial]:
    """Return the voter, and how held-out objects fared under it."""
    seed, objects = settings.random_state, np.array([c.count for c in material.categories])
    features, dull = _fit_features(material, objects, settings)
    counts = np.ones(len(objects))
    if settings.training.augment:
        wanted = max(_COPIES, _COPIES_OF_CLASS * len(objects))
        counts = np.minimum(share_out(wanted, objects), _COPIES_OF_OBJECT)
    total = int(counts @ objects)
    arguments = shared(material.categories), counts, features, settings.pairs.context, seed
    (copies,) = persist(material.scenes.map(_copies, *arguments), title="Key points")

    some = material.some(150, 12e6)
    on = copies.map(_object_sample, words.SAMPLE // total + 1, seed).flatten()
    off = material.each(some, _background_sample, features, words.SAMPLE // len(some), seed)
    fitting = delayed(words.fit_vocabulary)(db.concat([on, off]), objects, settings.codebook, seed)
    (vocabulary,) = compute(fitting, title="Codebook")

    table = _table(copies, vocabulary, settings.pairs, MOST_ROWS // total + 1, seed)
    views, folded = material.views, settings.voting.folded
    voter = Voter(
        features, dull, vocabulary, settings.pairs, table, views, np.ones(len(views)), folded
    )
    return _tune(voter, material, settings)


def _fit_features(
    material: Material, objects: np.ndarray, settings: Settings
) -> tuple[FeatureSettings, float]:
    given, shrink = settings.features, material.plan.shrink
    zoom = given.zoom / shrink if given.zoom else tuning.choose_zoom(material.examples)
    contrast, dull = given.contrast, 0.0
    if contrast is None:
        arguments = shared(material.categories), np.minimum(100 / objects, 1), given, zoom
        rows = material.scenes.map(_contrasts, settings.random_state, *arguments)
        contrast, dull = tuning.choose_contrast(np.concatenate(compute(rows, title="Contrast")[0]))
    return given.model_copy(update={"zoom": zoom, "contrast": contrast}), dull


def _table(
    copies: db.Bag,
    vocabulary: Vocabulary,
    pairing: PairSettings,
    most_of_copy: int,
    seed: int,
) -> VotingTable:
    """Group the rows by key on the workers. Only the finished table comes to the client."""
    most_of_key = _MOST_ROWS_OF_WORD if pairing.single else MOST_ROWS_OF_KEY
    arguments = shared(vocabulary), pairing, most_of_copy, seed
    frames = [delayed(_frame)(part, *arguments) for part in copies.to_delayed()]
    meta = pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
    rows = dd.from_delayed(frames, meta, verify_meta=False)
    rows = rows.repartition(npartitions=min(len(frames), 8)).shuffle("key", shuffle_method="tasks")
    (table,) = compute(rows.map_partitions(_thin, most_of_key, meta=meta), title="Voting table")
    table = table.sort_values("key", kind="stable")
    keys, votes = table["key"].to_numpy(), np.ascontiguousarray(table[list(ROW)].to_numpy())
    return VotingTable.of(KeyedRows(keys, votes))


def _frame(
    part: Sequence[SceneCopies], vocabulary: Vocabulary, pairing: PairSettings, most: int, seed: int
) -> pd.DataFrame:
    frames = []
    for index, copies in part:
        rng = generator(seed, "rows", index)
        votes = rows_of(copies, vocabulary, pairing, most, rng)
        draws = rng.integers(2**31, size=len(votes), dtype=np.int32)
        columns = [votes.keys, draws, *votes.rows.T]
        frames.append(pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))))
    return pd.concat(frames, ignore_index=True)


def _thin(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """Keep a random few rows of each key, in an order that no shuffle can change."""
    return rows.sort_values(["draw", "centre_x", "centre_y"]).groupby("key").head(most)


def _tune(voter: Voter, material: Material, settings: Settings) -> tuple[Voter, tuning.Trial]:
    estimators = tuning.estimators_to_try(settings.voting)
    arguments = shared(voter), shared(material.categories), material.size_ranges, estimators
    trials = material.each(material.some(90, 14e6), tuning.try_estimators, *arguments)
    trial = tuning.Trial.concatenate(compute(trials, title="Bandwidth")[0])
    return tuning.tuned(voter, trial, estimators)


def _copies(scene: Scene, *arguments: Any) -> SceneCopies:
    return scene.index, copies_of(scene, *arguments)


def _contrasts(scene: Scene, seed: int, *arguments: Any) -> np.ndarray:
    return tuning.contrasts(scene, generator(seed, "contrast", scene.index), *arguments)


def _object_sample(item: SceneCopies, most: int, seed: int) -> list[words.WordSample]:
    return words.object_sample(item[1], most, generator(seed, "object words", item[0]))


def _background_sample(scene: Scene, features: FeatureSettings, most: int, seed: int) -> Any:
    rng = generator(seed, "background words", scene.index)
    return words.background_sample(scene, features, most, rng)
