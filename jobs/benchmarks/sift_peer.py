"""OpenCV's SIFT alone: what a textbook Pair Hough model pays before its first vote."""

import cv2
import numpy as np

from benchmarks.measuring import Stopwatch
from phm_dask import Detections


class Sift:
    finds_objects = False

    def __init__(self) -> None:
        self.sift = cv2.SIFT_create(enable_precise_upscale=True)

    def __call__(self, rgb: np.ndarray, watch: Stopwatch, everything: bool = False) -> Detections:
        with watch("key points"):
            self.sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
        return Detections.of()
