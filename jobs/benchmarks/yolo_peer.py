"""The network of YOLO26n-OBB on OpenVINO, without the steps before and after it."""

import os
from pathlib import Path

import cv2
import numpy as np

_PADDING = 114


class Yolo:
    """One thread, at the precision that OpenVINO picks for this processor."""

    def __init__(self, network: Path) -> None:
        os.environ["CI"] = "true"  # otherwise importing OpenVINO sends telemetry
        import openvino

        settings = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
        compiled = openvino.Core().compile_model(network, "CPU", settings)
        self.precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.side, self._request = compiled.input().shape[-1], compiled.create_infer_request()

    def letterboxed(self, rgb: np.ndarray) -> np.ndarray:
        zoom = self.side / max(rgb.shape)
        small = cv2.resize(rgb, None, fx=zoom, fy=zoom).transpose(2, 0, 1)
        batch = np.full((1, 3, self.side, self.side), _PADDING, np.float32)
        batch[0, :, : small.shape[1], : small.shape[2]] = small
        return batch / 255

    def __call__(self, batch: np.ndarray) -> None:
        self._request.infer([batch], share_inputs=True, share_outputs=True)
