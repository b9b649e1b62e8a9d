"""An estimator's parameters, by scikit-learn's conventions but without its slow import."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, Self, cast

lazy from sklearn.utils import InputTags, Tags, TargetTags

from phm_dask.errors import PhmError
from phm_dask.estimators.arguments import wrong_type
from phm_dask.files import paths
from phm_dask.files.config import Layer, load_settings
from phm_dask.settings import Settings

Group = Mapping[str, Any] | None  # some of one group's settings, by name
_NAMES = ("config", *Settings.model_fields)


def _with_suggestions[Constructor: Callable[..., None]](constructor: Constructor) -> Constructor:
    """Pass unknown keywords to `set_params`, which names the setting that was probably meant."""

    @wraps(constructor)
    def construct(self: Parameters, *positional: object, **keywords: object) -> None:
        if positional:
            raise PhmError("an estimator takes keywords alone, such as config=; data goes to `fit`")
        constructor(self, **{name: keywords.pop(name) for name in _NAMES if name in keywords})
        self.set_params(**keywords)

    return cast(Constructor, construct)


class Parameters:
    """Holds the constructor's keywords as they were given, and adds them up to settings."""

    @_with_suggestions
    def __init__(
        self,
        *,
        config: Layer = None,
        random_state: int | None = None,
        bands: int | Sequence[int] | None = None,
        pretrained: bool | paths.PathLike | None = None,
        features: Group = None,
        search: Group = None,
        tiles: Group = None,
        codebook: Group = None,
        pairs: Group = None,
        voting: Group = None,
        ranking: Group = None,
        training: Group = None,
        weak: Group = None,
    ) -> None:
        self.config = config
        self.random_state = random_state
        self.bands = bands
        self.pretrained = pretrained
        self.features = features
        self.search = search
        self.tiles = tiles
        self.codebook = codebook
        self.pairs = pairs
        self.voting = voting
        self.ranking = ranking
        self.training = training
        self.weak = weak

    @classmethod
    def _from_settings(cls, settings: Settings) -> Self:
        return cls(**settings.model_dump(exclude_defaults=True))

    def __setattr__(self, name: str, value: object) -> None:
        for cached in ("settings", "detection_settings"):  # they may be out of date now
            self.__dict__.pop(cached, None)
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's keywords. No estimator is nested, so ``deep`` has no effect."""
        return {name: getattr(self, name) for name in _NAMES}

    def set_params(self, **params: object) -> Self:
        """Set keywords of the constructor, or single settings such as ``search__min_size``.

        Examples
        --------
        >>> from phm_dask import PairHoughDetector
        >>> PairHoughDetector(search={"max_size": 90}).set_params(search__min_size=40)
        PairHoughDetector(search={'max_size': 90, 'min_size': 40})
        """
        for name, value in params.items():
            group, _, key = name.partition("__")
            if group not in _NAMES:
                load_settings({name.replace("__", "."): value})  # raises, and suggests a name
                raise PhmError(f"write the keyword {name} as {name.replace('.', '__')}")
            if key:
                others = getattr(self, group) or {}
                if not isinstance(others, Iterable):
                    raise wrong_type(group, "a dictionary of settings", others)
                value = {**dict(others), key: value}
            setattr(self, group, value)
        return self

    @cached_property
    def settings(self) -> Settings:
        """The settings that the parameters add up to."""
        given = {name: value for name, value in self.get_params().items() if value is not None}
        return load_settings(checked_layer(given.pop("config", None)), given)

    def __sklearn_tags__(self) -> Tags:
        # The labels are inside the data set, so there is no `y` and nothing to stratify by.
        return Tags(None, TargetTags(required=False), input_tags=InputTags(two_d_array=False))

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in self.get_params().items() if v is not None)
        return paths.redact(f"{type(self).__name__}({', '.join(given)})")


def checked_layer(config: Layer) -> Layer:
    if not isinstance(config, Mapping | Settings | str | os.PathLike | None):
        raise wrong_type("config", "the path of a YAML file, or a dictionary of settings", config)
    return config


def dotted(keywords: Mapping[str, object]) -> dict[str, object]:
    """Return keywords such as ``search__min_size`` as a layer of settings."""
    return {name.replace("__", "."): value for name, value in keywords.items()}
