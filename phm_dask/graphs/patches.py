"""Graphs from images to a codebook and to blocks of patches. Pixels are read on the workers."""

import math
from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed, delayed
from threadpoolctl import threadpool_limits

from phm_dask.errors import PhmError
from phm_dask.features.codebook import fit_kmeans
from phm_dask.files.images import ImageSource, image_shape, read_grey
from phm_dask.graphs.threads import one_thread
from phm_dask.highorder.patches import PatchSets
from phm_dask.highorder.views import Describer, Encoder, View
from phm_dask.seeds import generator
from phm_dask.settings import Settings

_CODEBOOK_IMAGES = 320
_DESCRIPTORS_A_WORD = 40
_LEAST_A_WORD = 8  # a small collection gets fewer words
_BATCH = 16  # images read in one task


def fit_encoder(images: Sequence[ImageSource], settings: Settings) -> Delayed:
    """Choose the zoom and fit the codebook, on a sample whose size is bounded."""
    chosen = generator(settings.random_state, "codebook").permutation(len(images))
    sample = [images[index] for index in chosen[:_CODEBOOK_IMAGES]]
    each = math.ceil(_DESCRIPTORS_A_WORD * settings.weak.words / len(sample))
    batches = _batches(sample)
    describer = delayed(_describer)([delayed(_shapes)(batch) for batch in batches], settings)
    descriptors = [
        delayed(_descriptors)(batch, number, describer, each, settings)
        for number, batch in enumerate(batches)
    ]
    return delayed(_encoder)(describer, descriptors, settings)


def patch_block(
    images: Sequence[ImageSource], encoder: Delayed, settings: Settings, mirror: bool
) -> Delayed:
    """Return the `PatchSets` of one or more images."""
    parts = [delayed(_patches)(batch, encoder, settings, mirror) for batch in _batches(images)]
    return delayed(PatchSets.concatenate)(parts)


def view_of(image: ImageSource, encoder: Encoder, settings: Settings) -> View:
    with one_thread():
        return encoder.view(read_grey(image, settings.bands))


def _batches(images: Sequence[ImageSource]) -> list[list[ImageSource]]:
    return [list(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)]


def _shapes(images: list[ImageSource]) -> list[tuple[int, ...]]:
    return [i.shape[:2] if isinstance(i, np.ndarray) else image_shape(str(i)) for i in images]


def _describer(shapes: list[list[tuple[int, int]]], settings: Settings) -> Describer:
    return Describer.suiting(np.concatenate(shapes), settings.features, settings.weak)


def _descriptors(
    images: list[ImageSource], number: int, describer: Describer, each: int, settings: Settings
) -> np.ndarray:
    parts = []
    with one_thread():
        for index, image in enumerate(images, number * _BATCH):
            working = describer.prepare(read_grey(image, settings.bands))[0]
            rng = generator(settings.random_state, "descriptors", index)
            parts.append(rng.permutation(describer.describe(working).descriptors)[:each])
    return np.concatenate(parts)


def _encoder(describer: Describer, parts: list[np.ndarray], settings: Settings) -> Encoder:
    import sklearn.cluster  # noqa: F401  (its OpenMP can be limited only once it is loaded)

    descriptors = np.concatenate(parts)
    if not len(descriptors):
        raise PhmError("the images are blank: no patch of them has any contrast")
    words = min(settings.weak.words, math.ceil(len(descriptors) / _LEAST_A_WORD))
    with one_thread(), threadpool_limits(1, "openmp"):
        return Encoder(describer, fit_kmeans(descriptors, words, settings.random_state))


def _patches(
    images: list[ImageSource], encoder: Encoder, settings: Settings, mirror: bool
) -> PatchSets:
    greys = (read_grey(image, settings.bands)[:, :: -1 if mirror else 1] for image in images)
    with one_thread():
        return PatchSets.of([encoder.view(grey).patches for grey in greys])
