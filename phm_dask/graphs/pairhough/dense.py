"""The graphs that train the dense votes, in the background of the other steps."""

import dask.bag as db

from phm_dask.graphs.cluster import in_background, persist, shared
from phm_dask.graphs.pairhough.training_set import TrainingSet
from phm_dask.pairhough.proposals.dense import DenseVoter
from phm_dask.pairhough.training.dense import levels
from phm_dask.pairhough.training.dense.fitting import DenseFit, fit_layers
from phm_dask.pairhough.training.dense.patches import PatchSampler
from phm_dask.pairhough.training.ranking.budget import Budget
from phm_dask.settings import Settings

_DRAFT = 0.4  # share of the steps, which take about as long as the pair votes do


class DenseTraining:
    """One network's steps cannot be shared out, so other work has to keep the workers busy.

    Training starts at once. The ranker's first round needs proposals, and gets those of a draft.
    """

    def __init__(self, data: TrainingSet, budget: Budget, settings: Settings) -> None:
        self._data, self._seed = data, settings.random_state
        self._config = budget.dense.with_effort(settings.ranking.effort)
        cutouts = data.cutouts if budget.pasted else ()
        sampler = shared(levels.patch_sampler(data.plan, data.categories, cutouts, self._config))
        drawing = db.map(PatchSampler.draw, sampler, data.scenes, self._seed)
        (self._patches,) = persist(drawing.flatten(), title="Sampling patches")
        self._wait = in_background(fit_layers, self._patches, self._config, self._seed, _DRAFT)

    def draft(self) -> DenseVoter:
        """Wait for the first steps, and start the rest."""
        fit = self._wait()
        self._wait = in_background(fit_layers, self._patches, self._config, self._seed, 1.0, fit)
        del self._patches  # their memory is freed when the fit ends
        return self._voter(fit)

    def finished(self) -> DenseVoter:
        """Wait for the rest, which `draft` has started."""
        return self._voter(self._wait())

    def _voter(self, fit: DenseFit) -> DenseVoter:
        data = self._data
        finest, least = levels.finest_level(data.examples), float(data.size_ranges.min())
        return DenseVoter(fit.layers, data.views, finest, least, self._config.votes)
