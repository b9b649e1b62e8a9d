"""YOLO11n-OBB on ONNX Runtime, with the steps that Ultralytics puts before and after it."""

import ast

import cv2
import numpy as np
import onnxruntime
from export_yolo import UNTRAINED

from benchmarks.measuring import Stopwatch
from phm_dask import Detections

_MAX_IOU = 0.7
_PADDING = (114, 114, 114)


class Yolo:
    """Random weights find nothing, so they spare the peer its suppression."""

    def __init__(self, path: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Activations of random weights can shrink to denormal numbers, which are slow.
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        (self.input,) = self.session.get_inputs()
        self.height, self.width = (n if isinstance(n, int) else 640 for n in self.input.shape[2:])
        names = ast.literal_eval(self.session.get_modelmeta().custom_metadata_map["names"])
        self.labels = np.array(list(names.values()))
        self.finds_objects = UNTRAINED not in self.labels

    def __call__(self, rgb: np.ndarray, watch: Stopwatch, everything: bool = False) -> Detections:
        with watch("letterbox"):
            scale = min(self.height / rgb.shape[0], self.width / rgb.shape[1])
            small = cv2.resize(rgb, None, fx=scale, fy=scale)
            down, across = self.height - small.shape[0], self.width - small.shape[1]
            top, left = down // 2, across // 2
            margins = (top, down - top, left, across - left)
            padded = cv2.copyMakeBorder(small, *margins, cv2.BORDER_CONSTANT, value=_PADDING)
            batch = np.multiply(padded.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
        with watch("network"):
            output = self.session.run(None, {self.input.name: batch})[0][0]
        with watch("suppression"):
            # Each column is a box, one score a class, and an angle in radians.
            rows = output[:, output[4:-1].max(axis=0) > (0.001 if everything else 0.25)].T
            classes, scores = rows[:, 4:-1].argmax(axis=1), rows[:, 4:-1].max(axis=1)
            places = (rows[:, :4] - [left, top, 0, 0]) / scale
            boxes = np.column_stack([places, np.degrees(rows[:, -1])])
            apart = boxes + classes[:, None] * [2 * max(rgb.shape), 0, 0, 0, 0]
            rectangles = [((x, y), (w, h), angle) for x, y, w, h, angle in apart.tolist()]
            kept = list(cv2.dnn.NMSBoxesRotated(rectangles, scores.tolist(), 0.0, _MAX_IOU))
        return Detections.of(boxes[kept], self.labels[classes[kept]], scores[kept])
