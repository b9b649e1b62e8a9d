"""Graphs from images to a codebook and to blocks of patches. Pixels are read on the workers."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from dask.delayed import Delayed, delayed

from phm_dask.data.image import Image, Source
from phm_dask.files.images import ImageSource, image_shape, read_grey, read_image
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.encoding import EncodedImage, Encoder, PatchExtractor
from phm_dask.highorder.patches import PatchSets
from phm_dask.highorder.training.vocabulary import fit_vocabulary, vocabulary_sample
from phm_dask.seeds import generator
from phm_dask.settings import Settings

Sources = Sequence[ImageSource]

_BATCH = 16  # images read in one task


def task(function: Callable[..., object]) -> Callable[..., Delayed]:
    """Like `dask.delayed`, with the numeric libraries held to one thread on any worker."""
    return partial(delayed(_on_one_thread), function)


def _on_one_thread(function: Callable[..., object], *arguments: object) -> object:
    with one_thread():
        return function(*arguments)


def fit_encoder(images: Sources, settings: Settings) -> Delayed:
    """Choose the zoom and fit the codebook."""
    chosen, each = vocabulary_sample(len(images), settings)
    batches = _batches([images[index] for index in chosen])
    shapes = task(np.concatenate)([task(_shapes)(batch, settings) for batch in batches])
    extractor = task(PatchExtractor.for_shapes)(shapes, settings.features, settings.weak)
    descriptors = [
        task(_descriptors)(batch, number * _BATCH, extractor, each, settings)
        for number, batch in enumerate(batches)
    ]
    return task(fit_vocabulary)(extractor, descriptors, settings.random_state)


def patch_block(images: Sources, encoder: Delayed, settings: Settings, mirror: bool) -> Delayed:
    """Return the `PatchSets` of one or more images."""
    parts = [task(_patches)(batch, encoder, settings, mirror) for batch in _batches(images)]
    return delayed(PatchSets.concatenate)(parts)


def encode_image(
    image: ImageSource, encoder: Encoder, settings: Settings, mirror: bool = False
) -> EncodedImage:
    return encoder.encode(_read(image, settings)[:, :: -1 if mirror else 1])


def _read(image: ImageSource, settings: Settings) -> Image:
    return read_image(image, settings.bands, colour=bool(settings.weak.colour))


def _batches(images: Sources) -> list[Sources]:
    return [list(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)]


def _shapes(images: Sources, settings: Settings) -> list[tuple[int, ...]]:
    return [
        image_shape(i) if isinstance(i, Source) else read_grey(i, settings.bands).shape
        for i in images
    ]


def _descriptors(
    images: Sources, first: int, extractor: PatchExtractor, each: int, settings: Settings
) -> np.ndarray:
    parts = []
    for index, image in enumerate(images, first):
        working = extractor.prepare(_read(image, settings))[0]
        rng = generator(settings.random_state, "descriptors", index)
        parts.append(rng.permutation(extractor.describe(working).descriptors)[:each])
    return np.concatenate(parts)


def _patches(images: Sources, encoder: Encoder, settings: Settings, mirror: bool) -> PatchSets:
    return PatchSets.of([encode_image(each, encoder, settings, mirror).patches for each in images])
