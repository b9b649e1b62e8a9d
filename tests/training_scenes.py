"""Training scenes made straight from arrays."""

from phm_dask import Dataset
from phm_dask.data.image import Image
from phm_dask.pairhough.training.scenes.building import build_scene
from phm_dask.pairhough.training.scenes.plan import make_plan


def planned(images, boxes, labels):
    """Return the plan, and a scene for each image. The plan's scenes of clutter are not built."""

    def read(source, window):
        return Image(source.pixels[window])

    plan = make_plan(Dataset.from_arrays(images, boxes, labels), [i.shape[:2] for i in images], 0)
    return plan, [build_scene(i, plan.scenes[i], read, plan.shrink, 0) for i in range(len(images))]


def scene_of(pixels, boxes, labels="part"):
    return planned([pixels], [boxes], [labels])[1][0]
