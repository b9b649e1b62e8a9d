"""Export YOLO26n-OBB with random weights, at 640 and 1024 px, for jobs/benchmark.py to time.

    pip install ultralytics onnx
    python jobs/export_yolo.py FOLDER

It needs nothing of phm_dask, so it can run in an environment of its own. That is the better place:
ultralytics installs a second OpenCV wheel, which overwrites ours.
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

SIDES = (640, 1024)
_NETWORK = "yolo26n-obb.yaml"


def network_file(folder: Path, side: int) -> Path:
    return folder / f"yolo26n-obb-{side}.onnx"


def export(folder: Path) -> None:
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import OBBModel

    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        yolo = YOLO(_NETWORK)
        # The stock head has 80 classes, which would be needlessly slow for this job.
        network = OBBModel(_NETWORK, nc=1, verbose=False)
        network.args, network.task, network.names = yolo.model.args, "obb", {0: "untrained"}
        # Without statistics for its batch norms, activations shrink to slow, denormal numbers.
        with torch.no_grad():
            for layer in network.modules():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 1.0
            network.train()(torch.rand(2, 3, 256, 256))
        yolo.model = network.eval()
        for side in SIDES:
            exported = yolo.export(format="onnx", imgsz=side, simplify=False)
            shutil.move(exported, network_file(folder, side))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    export(Path(sys.argv[1]))
