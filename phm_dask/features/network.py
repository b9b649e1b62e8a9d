"""A pretrained network as plain arrays, and the features that it gives.

PyTorch and timm are optional and slow to import, so they are imported on first use.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import pairwise

import numpy as np
lazy import timm
lazy import torch
lazy from torch import nn
lazy from torch.nn.functional import interpolate

from phm_dask.columns import Columns
from phm_dask.errors import PhmError

_FOLDABLE = ("mobilenetv3_", "resnet18")  # their blocks run layers in the order that they list them
_EARLY_STRIDE = 16
_BATCH_PIXELS = 2**17  # larger batches are no faster, because they leave the processor's cache


def require_extra() -> None:
    try:
        import_module("torch")  # first, since timm needs it
        import_module("timm")
    except (ImportError, RuntimeError) as error:  # the second is from a mismatched torchvision
        raise PhmError(
            f"a pretrained network needs an extra: pip install 'phm_dask[pretrained]' ({error})"
        ) from None


def require_architecture(architecture: str) -> None:
    """Accept only timm's own: a prefix, such as "hf-hub:", would make it download something."""
    require_extra()
    if not (architecture.isidentifier() and timm.is_model(architecture)):
        raise PhmError(f"timm {timm.__version__} has no architecture named {architecture!r}")


def build_module(architecture: str, fixed_size: bool) -> torch.nn.Module:
    """Return an architecture, untrained and without its classifier."""
    require_architecture(architecture)
    options = {"dynamic_img_size": True} if fixed_size else {}
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
        return timm.create_model(architecture, pretrained=False, num_classes=0, **options).eval()


@dataclass(frozen=True, eq=False)
class NetworkFeatures(Columns):
    """What a network makes of some pictures."""

    pooled: np.ndarray  # (n, channels)
    last: np.ndarray  # (n, rows, columns, channels), from its last stage
    middle: np.ndarray  # likewise from the stage before, which knows more of where things are


@dataclass(frozen=True, eq=False)
class Network:
    """The weights of a timm architecture, end to end. Nothing is downloaded to run them."""

    name: str  # where they came from
    architecture: str
    fixed_size: bool  # it was made for one size of picture, and has to interpolate for others
    patch: int  # a picture's sides must be multiples of this
    mean: tuple[float, ...]  # of red, green and blue, from 0 to 1
    spread: tuple[float, ...]
    tensors: tuple[str, ...]  # their names
    ends: np.ndarray  # of each tensor in ``weights``
    weights: np.ndarray  # float32

    def __post_init__(self) -> None:
        require_architecture(self.architecture)  # so a model fails on loading, not at each image

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    def side(self, pixels: float) -> int:
        """Return the nearest length that a picture's side can have."""
        return self.patch * max(round(pixels / self.patch), 1)

    def describe(self, pictures: np.ndarray) -> NetworkFeatures:
        """Describe one or more uint8 pictures, of shape (n, height, width, 3)."""
        with _one_thread():
            return NetworkFeatures.concatenate([*map(self._forward, _batches(pictures))])

    def early_maps(self, pictures: np.ndarray) -> list[np.ndarray]:
        """Return two (n, rows, columns, channels) maps, without running the later stages."""
        with _one_thread(), torch.inference_mode():
            batches = [self._early(self._inputs(batch))[-2:] for batch in _batches(pictures)]
            return [
                torch.cat(maps).permute(0, 2, 3, 1).numpy() for maps in zip(*batches, strict=True)
            ]

    def hypercolumns(self, picture: np.ndarray, cell: int) -> np.ndarray:
        """Return (rows, columns, channels): each cell's mean colour, and the early maps there."""
        with _one_thread(), torch.inference_mode():
            inputs, size = self._inputs(picture[None]), [side // cell for side in picture.shape[:2]]
            parts = [
                interpolate(each, size, mode="area" if each.shape[2] > size[0] else "bilinear")
                for each in (inputs, *self._early(inputs))
            ]
            return torch.cat([part[0].permute(1, 2, 0) for part in parts], dim=2).numpy()

    def _early(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        return self._module.forward_intermediates(
            inputs, self._early_stages, stop_early=True, intermediates_only=True
        )

    @cached_property
    def _early_stages(self) -> list[int]:
        """The last three up to a stride of 16. Later ones would learn a few scenes by heart."""
        strides = [stage["reduction"] for stage in self._module.feature_info]
        return [index for index, stride in enumerate(strides) if stride <= _EARLY_STRIDE][-3:]

    def _inputs(self, pictures: np.ndarray) -> torch.Tensor:
        # Repeated along a row, since NumPy is slow to broadcast over only three values.
        row = pictures.shape[2], 1
        mean, spread = (
            np.tile(255 * np.array(each, np.float32), row) for each in (self.mean, self.spread)
        )
        return torch.from_numpy((pictures - mean) / spread).permute(0, 3, 1, 2)

    def _forward(self, pictures: np.ndarray) -> NetworkFeatures:
        module = self._module
        with torch.inference_mode():
            final, maps = module.forward_intermediates(self._inputs(pictures), 2, norm=True)
            pooled = module.forward_head(final, pre_logits=True)
        middle, last = (each.permute(0, 2, 3, 1).numpy() for each in maps)
        return NetworkFeatures(pooled.numpy(), last, middle)

    @cached_property
    def _module(self) -> torch.nn.Module:
        module = build_module(self.architecture, self.fixed_size)
        stored = dict(zip(self.tensors, np.split(self.weights, self.ends[:-1]), strict=True))
        for name, tensor in module.state_dict().items():
            if name not in stored or stored[name].size != tensor.numel():
                raise PhmError(f"its weights do not fit {self.architecture}, at {name}")
            tensor.copy_(torch.tensor(stored[name]).reshape(tensor.shape))
        if self.architecture.startswith(_FOLDABLE):
            _fold_batch_norms(module)
        return module.to(memory_format=torch.channels_last)


def _batches(pictures: np.ndarray) -> list[np.ndarray]:
    step = max(_BATCH_PIXELS // pictures[0, ..., 0].size, 1)
    return [pictures[start : start + step] for start in range(0, len(pictures), step)]


def _fold_batch_norms(module: torch.nn.Module) -> None:
    """Merge each batch norm into the convolution before it, which saves a quarter of the time."""
    for block in list(module.modules()):
        for (name, layer), (next_name, norm) in pairwise(list(block.named_children())):
            if type(layer) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
                setattr(block, name, nn.utils.fuse_conv_bn_eval(layer, norm))
                setattr(block, next_name, getattr(norm, "act", nn.Identity()))


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@contextmanager
def _one_thread() -> Iterator[None]:
    """PyTorch keeps a limit for each thread, so one that is set around a graph would not hold."""
    require_extra()
    if (before := torch.get_num_threads()) > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            torch.set_num_threads(before)
