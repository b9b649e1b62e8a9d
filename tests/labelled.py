"""Generated objects with labels as users draw them, and what training makes of those."""

from functools import cache

import cv2
import numpy as np

from phm_dask.demo.scenes import Scenery, make_scene
from phm_dask.geometry.boxes import as_boxes
from phm_dask.pairhough.training.classes.crops import Crops
from phm_dask.pairhough.training.classes.statistics import class_statistics
from phm_dask.pairhough.training.scenes.backdrops import clutter
from phm_dask.pairhough.training.scenes.scene import GroundTruth
from phm_dask.settings.detector import TrainingSettings


@cache
def generated(kind, angles=(0, 360)):
    scenes = [make_scene(Scenery(kinds=(kind,), angles=angles), 7, index) for index in range(10)]
    return [(picture, objects.boxes) for picture, objects in scenes]


def drawn(draw, sides, angles):
    """Return one image for each angle, of an object that ``draw`` paints upright at (64, 64)."""
    rng, scenes = np.random.default_rng(0), []
    for angle in angles:
        ink = np.zeros((128, 128), np.uint8)
        draw(ink)
        ink = cv2.warpAffine(ink, cv2.getRotationMatrix2D((63.5, 63.5), -angle, 1), (128, 128))
        ground = cv2.split(clutter((128, 128), rng))[0] // 3
        scenes.append((np.maximum(ground, ink), as_boxes([64, 64, *sides, angle])))
    return scenes


def ground_truth(boxes, owners, poses=""):
    zeros, yes = np.zeros(len(boxes), int), np.ones(len(boxes), bool)
    poses = np.resize(poses, len(boxes))
    return GroundTruth(boxes, zeros, zeros.copy(), zeros, poses, yes, yes.copy(), owners)


def study(scenes, relabel=lambda boxes: boxes, poses="", **settings):
    """Return the statistics of the relabelled boxes, and the true boxes."""
    true = np.concatenate([boxes for _, boxes in scenes])
    owners = np.repeat(np.arange(len(scenes)), [len(boxes) for _, boxes in scenes])
    labels = relabel(true)
    crops = [Crops.of(image, labels[owners == k]) for k, (image, _) in enumerate(scenes)]
    truth, rng = ground_truth(labels, owners, poses), np.random.default_rng(0)
    settings = TrainingSettings(**settings)
    return class_statistics("x", truth, Crops.concatenate(crops), settings, rng), true
