"""The rows of the voting table, and the bounds on their number."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from phm_dask.pairhough.proposals.pairs import make_pairs
from phm_dask.pairhough.proposals.table import ROW, KeyedRows, VotingTable, vote_rows
from phm_dask.pairhough.proposals.voter import Vocabulary
from phm_dask.pairhough.training.voting.augmentations import SceneAugmentations
from phm_dask.seeds import generator
from phm_dask.settings.detector import PairSettings

COLUMNS = {"key": "int64", "draw": "int32", **dict.fromkeys(ROW, "int16")}
MOST_ROWS = 900_000  # in the table, which bounds the model's size
MOST_ROWS_OF_KEY = 8  # which bounds the votes of a pair
_MOST_ROWS_OF_WORD = 192  # likewise, for a key point that votes alone


def rows_of(
    scenes: Sequence[SceneAugmentations],
    vocabulary: Vocabulary,
    pairing: PairSettings,
    total: int,
    seed: int,
) -> pd.DataFrame:
    """Return each augmentation's share of the rows, of which there are ``total`` augmentations."""
    most, draws = MOST_ROWS // total + 1, []
    parts = [KeyedRows(np.empty(0, np.int64), np.empty((0, len(ROW)), np.int16))]
    for index, augmentations in scenes:
        rng, count = generator(seed, "rows", index), 0
        for each in augmentations:
            pairs = make_pairs(vocabulary.quantise(each.keypoints), pairing)
            if len(pairs) > most:
                pairs = pairs[rng.choice(len(pairs), most, replace=False)]
            parts.append(KeyedRows(pairs.keys, vote_rows(pairs, each.box, each.view, each.fold)))
            count += len(pairs)
        draws.append(rng.integers(2**31, size=count, dtype=np.int32))
    votes = KeyedRows.concatenate(parts)
    columns = [votes.keys, np.concatenate(draws), *votes.rows.T]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def thinned(rows: pd.DataFrame, pairing: PairSettings) -> pd.DataFrame:
    """Keep a random few rows of each key, in an order that no shuffle can change."""
    most = _MOST_ROWS_OF_WORD if pairing.single else MOST_ROWS_OF_KEY
    return rows.sort_values(["draw", "centre_x", "centre_y"]).groupby("key").head(most)


def as_table(rows: pd.DataFrame) -> VotingTable:
    rows = rows.sort_values("key", kind="stable")
    votes = np.ascontiguousarray(rows[list(ROW)].to_numpy())
    return VotingTable.of(KeyedRows(rows["key"].to_numpy(), votes))
