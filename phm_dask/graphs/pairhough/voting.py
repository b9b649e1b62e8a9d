"""The graphs that train the pair votes."""

from operator import add

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import delayed

from phm_dask.graphs.cluster import compute, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.proposals.table import VotingTable
from phm_dask.pairhough.proposals.voter import Vocabulary, Voter
from phm_dask.pairhough.training.voting import bandwidth, rows, sensitivity, texture, vocabulary
from phm_dask.pairhough.training.voting.augmentations import (
    GAMMA,
    augmentation_counts,
    augmentations_of,
)
from phm_dask.settings import Settings
from phm_dask.settings.features import FeatureSettings

_KEY_GROUPS = 4  # a group for each key would cost a Python call for each of 400,000 keys


def train_voter(data: TrainingSet, settings: Settings) -> Voter:
    seed, objects = settings.random_state, data.counts
    features, low_contrast = _fit_features(data, settings)
    categories = shared(data.categories)
    counts = augmentation_counts(objects, settings.training.augment)
    total = int(counts @ objects)
    augmenting = data.scenes.map(
        augmentations_of, categories, counts, features, settings.pairs.context, seed
    )
    (augmentations,) = persist(augmenting, title="Key points")

    some = data.some(*vocabulary.SEARCHED)
    on = augmentations.map(vocabulary.object_sample, total, seed).flatten()
    off = data.only(some).map(vocabulary.background_sample, features, len(some), seed)
    # Not by `db.concat`, which leaves lazy iterators that cannot be sent between workers.
    sample = delayed(vocabulary.WordSample.concatenate)(delayed(add)(on, off))
    fitting = delayed(vocabulary.fit_vocabulary)(sample, objects, settings.codebook, seed)
    (words,) = compute(fitting, title="Codebook")

    table = _table(augmentations, words, total, settings)
    gains, folded = np.ones(len(data.views)), settings.voting.folded
    voter = Voter(
        features, low_contrast, GAMMA, words, settings.pairs, table, data.views, gains, folded
    )

    estimators = bandwidth.estimators_to_try(settings.voting)
    trials = data.only(data.some(*bandwidth.SEARCHED)).map(
        bandwidth.try_estimators, shared(voter), categories, data.size_ranges, estimators
    )
    trial = bandwidth.VotingTrial.concatenate(compute(trials, title="Bandwidth")[0])
    voter = bandwidth.tuned(voter, trial, estimators)
    if settings.ranking.refine and texture.has_few_examples(objects):
        voter = _matching(data, voter)
    return voter


def _matching(data: TrainingSet, voter: Voter) -> Voter:
    """Return a voter that also matches the texture of the examples."""
    false_modes = data.only(data.some(*texture.SEARCHED)).map(
        texture.strongest_false_mode, shared(voter), data.size_ranges
    )
    return texture.matching(voter, *compute(false_modes, title="Texture"))


def _fit_features(data: TrainingSet, settings: Settings) -> tuple[FeatureSettings, float]:
    given, seed = settings.features, settings.random_state
    dense = settings.voting.casts_dense_votes(settings.ranking)
    zoom = (
        given.zoom / data.plan.shrink if given.zoom else sensitivity.choose_zoom(data.plan, dense)
    )
    contrast, low_contrast = given.contrast, 0.0
    if contrast is None:
        measured = data.scenes.map(
            sensitivity.contrasts, shared(data.categories), given, zoom, seed
        )
        (parts,) = compute(measured, title="Contrast")
        contrast, low_contrast = sensitivity.choose_contrast(np.concatenate(parts), data.counts)
    return given.model_copy(update={"zoom": zoom, "contrast": contrast}), low_contrast


def _table(augmentations: db.Bag, words: Vocabulary, total: int, settings: Settings) -> VotingTable:
    """Group the rows by key on the workers. Only the finished table comes to the client."""
    arguments = shared(words), settings.pairs, total, settings.random_state
    frames = [delayed(rows.rows_of)(part, *arguments) for part in augmentations.to_delayed()]
    meta = pd.DataFrame(columns=list(rows.COLUMNS)).astype(rows.COLUMNS)
    table = dd.from_delayed(frames, meta, verify_meta=False)
    table = table.repartition(npartitions=min(len(frames), _KEY_GROUPS))
    groups = table.assign(group=table["key"] % _KEY_GROUPS).groupby("group", group_keys=False)
    thinned = groups[list(rows.COLUMNS)].apply(
        rows.thinned, settings.pairs, meta=meta, shuffle_method="tasks"
    )
    return rows.as_table(compute(thinned, title="Voting table")[0])
