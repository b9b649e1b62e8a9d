"""Slow, obvious AP with shapely, and made-up data to compare on."""

import numpy as np
import pandas as pd
from shapely import Polygon

from phm_dask.data.dataset import Dataset, LabelledImage, Objects
from phm_dask.geometry.boxes import BOX_COLUMNS, corners


def crowded(seed, rotated=True, difficult=0.0):
    """Return labels, and a table with hits, loose boxes, duplicates and false positives."""
    random = np.random.default_rng(seed)
    high = [150, 150, 70, 70, 360 * rotated]
    images, rows = [], []
    for number in range(12):
        boxes = random.uniform([40, 40, 25, 25, 0], high, (number % 6, 5))
        labels = random.choice(["a", "b"], len(boxes))
        objects = Objects.of(boxes, labels, random.random(len(boxes)) < difficult)
        images.append(LabelledImage(f"/nowhere/{number}.jpg", objects))
        guesses = [*zip(labels, boxes, strict=True)] * 2 + [
            ("a", random.uniform([40, 40, 25, 25, 0], high))
        ]
        for label, box in guesses:
            box = box + random.normal(0, [4, 4, 4, 4, 8 * rotated])
            rows.append((images[-1].image, label, *box, random.random()))
    return Dataset(tuple(images)), pd.DataFrame(
        rows, columns=["image", "label", *BOX_COLUMNS, "score"]
    )


def naive_ap(dataset, table, label, threshold, upright):
    def outline(box):
        polygon = Polygon(corners(np.array([box]))[0])
        return polygon.envelope if upright else polygon

    truth = {item.image: item.objects[item.objects.labels == label] for item in dataset}
    taken, rank, total = set(), 0, 0.0
    for row in table[table.label == label].sort_values("score", ascending=False).itertuples():
        mine, objects = outline(row[3:8]), truth[row.image]
        overlaps = [
            mine.intersection(o).area / mine.union(o).area for o in map(outline, objects.boxes)
        ]
        best = int(np.argmax(overlaps)) if max(overlaps, default=0) > threshold else None
        if best is not None and objects.difficult[best]:
            continue
        rank += 1
        if best is not None and (row.image, best) not in taken:
            taken.add((row.image, best))
            total += len(taken) / rank
    return 100 * total / sum((~objects.difficult).sum() for objects in truth.values())
