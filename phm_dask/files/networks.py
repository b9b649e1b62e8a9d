"""Pretrained networks from the Hugging Face hub, or from a folder in the same layout.

Two files are read, both of plain data: no code from them is run, and no pickle is loaded.
"""

import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError
lazy import huggingface_hub as hub
lazy from safetensors import SafetensorError
lazy from safetensors.torch import load_file

from phm_dask.errors import PhmError
from phm_dask.features.network import Network, build_module, require_extra
from phm_dask.files import paths

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_LONGEST_WAIT = 24 * 3600  # seconds
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXAMPLE = "timm/resnet18.a1_in1k"
_STRIDE = 32  # of a convolutional network's last stage


class _Preprocessing(BaseModel):
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    fixed_input_size: bool = False


class _Config(BaseModel):
    """What is used of timm's ``config.json``."""

    architecture: str
    pretrained_cfg: _Preprocessing


def load_network(name: str) -> Network:
    """Read the network in this folder, or else download the one of this name, once."""
    require_extra()
    try:
        config = _Config.model_validate_json(_file(name, _CONFIG).read_bytes())
    except ValidationError:
        raise PhmError(f"{name}: its {_CONFIG} is not a timm model's, such as {_EXAMPLE}") from None
    try:
        tensors = load_file(_file(name, _WEIGHTS))
    except SafetensorError as error:
        raise PhmError(f"{name}: its {_WEIGHTS} is damaged: {error}") from None
    architecture, inputs = config.architecture, config.pretrained_cfg
    try:
        module = build_module(architecture, inputs.fixed_input_size)
        kept = {key: tensors[key].float().numpy() for key in module.state_dict() if key in tensors}
        network = Network(
            name,
            architecture,
            inputs.fixed_input_size,
            module.patch_embed.patch_size[0] if inputs.fixed_input_size else _STRIDE,
            inputs.mean,
            inputs.std,
            tuple(kept),
            np.cumsum([each.size for each in kept.values()], dtype=np.int64),
            np.concatenate([np.empty(0, np.float32), *(each.ravel() for each in kept.values())]),
        )
        blank = np.zeros((network.side(96), network.side(128), 3), np.uint8)
        network.describe(blank[None])
        network.hypercolumns(blank, network.patch)
    except PhmError as error:
        raise PhmError(f"{name}: {error}") from None
    except AssertionError, AttributeError, RuntimeError, TypeError, ValueError:
        raise PhmError(
            f"{name}: {architecture} gives no feature maps for pictures of any size; "
            f"choose a network such as {_EXAMPLE}"
        ) from None
    return network


def _file(name: str, file: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / file).is_file():
            raise PhmError(
                f"{name} has no {file}: a network's folder holds {_CONFIG} and {_WEIGHTS}; "
                "pickled weights, such as .bin and .pth files, are never loaded"
            )
        return folder / file
    if not _HUB_NAME.fullmatch(name):
        raise PhmError(
            f"the pretrained network {paths.redact(name)} is neither a local folder nor a name on "
            f"the Hugging Face hub, such as {_EXAMPLE}"
        )
    # Behind a proxy, people set a timeout of decades, which overflows in the hub's HTTP library.
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises those of its HTTP library as well
        raise PhmError(
            f"cannot download {file} of {name} from the Hugging Face hub ({type(error).__name__}): "
            "check the name and the connection, or give a folder with --set pretrained=FOLDER"
        ) from None
