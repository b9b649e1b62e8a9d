"""Export YOLO11n-OBB with random weights for jobs/benchmark.py, which times it.

    pip install ultralytics onnx onnxslim
    python jobs/export_yolo.py yolo11n-obb.onnx

It needs nothing of phm_dask, so it can run in an environment of its own. That is the better place:
ultralytics installs a second OpenCV wheel, which overwrites ours.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

UNTRAINED = "untrained"  # the name of its one class


def export(target: Path, side: int = 640) -> None:
    from ultralytics import YOLO
    from ultralytics.nn.tasks import OBBModel

    target = target.absolute()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        yolo = YOLO("yolo11n-obb.yaml")
        # The stock head has 80 classes, which would be needlessly slow for this job.
        network = OBBModel("yolo11n-obb.yaml", nc=1, verbose=False)
        network.args, network.task, network.names = yolo.model.args, "obb", {0: UNTRAINED}
        yolo.model = network
        shutil.move(yolo.export(format="onnx", imgsz=side), target)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    export(Path(sys.argv[1]))
