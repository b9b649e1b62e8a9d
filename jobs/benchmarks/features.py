"""Every feature through Python, the command line and a cluster, on a small and a large input."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import phm_dask
from benchmarks.inputs import Inputs
from benchmarks.measuring import Cost, Row, in_fresh_process, peak_mib, run_phm

_SMALL = {"train": 4, "test": 2, "weak_train": 24, "weak_test": 4}  # images
_MOSAIC_SIDE = 8  # test images
_WORKERS = 2
_COLUMNS = ("feature", "input", "Python s", "command s", "cluster s", "Python MiB", "command MiB")


@dataclass(frozen=True)
class Files:
    """The inputs of one size, as paths, so that all three interfaces get the same."""

    train: str
    test: str
    weak_train: str
    weak_test: str
    image: str
    batch: str
    model: str
    weak_model: str
    out: str  # a stem for whatever is written


@dataclass(frozen=True)
class Feature:
    python: Callable[[Files], object] | None
    command: str | None  # with the fields of `Files` in braces
    measured_on: str | None  # the field that says how large the job is
    is_graph: bool = True


def _decode_and_predict(files: Files) -> None:
    """The least that a batch can cost."""
    detector = phm_dask.load_model(files.model)
    for image in sorted(Path(files.batch).iterdir()):
        detector.predict(image)


def _convert(files: Files) -> None:
    from phm_dask.files.formats import write_annotations

    write_annotations(
        f"{files.out}.json", phm_dask.load_dataset(files.test), "coco", overwrite=True
    )


def _gram(files: Files) -> object:
    import numpy as np

    return np.asarray(phm_dask.gram_matrix(files.weak_test))


def _detect(model: str, images: str, files: Files) -> object:
    return phm_dask.load_model(model).detect_to(images, f"{files.out}.parquet", overwrite=True)


_WRITE = " -o {out}.parquet --overwrite"
FEATURES = {
    "help": Feature(None, "--help", None),
    "load": Feature(lambda f: phm_dask.load_model(f.model), "info {model}", None, False),
    "train": Feature(
        lambda f: phm_dask.PairHoughDetector().fit(f.train),
        "train {train} -o {out}.zarr --overwrite",
        "train",
    ),
    "predict": Feature(
        lambda f: phm_dask.load_model(f.model).predict(f.image),
        "detect {model} {image} -o {out}.csv --overwrite",
        "image",
        False,
    ),
    "decode and predict": Feature(_decode_and_predict, None, "batch", False),
    "detect": Feature(
        lambda f: _detect(f.model, f.batch, f), "detect {model} {batch}" + _WRITE, "batch"
    ),
    "evaluate": Feature(
        lambda f: phm_dask.evaluate(f.model, f.test).figures, "evaluate {model} {test}", "test"
    ),
    "convert": Feature(
        _convert, "convert {test} -o {out}.json --format coco --overwrite", "test", False
    ),
    "train weak": Feature(
        lambda f: phm_dask.HighOrderClassifier().fit(f.weak_train),
        "train {weak_train} -o {out}.zarr --weak --overwrite",
        "weak_train",
    ),
    "classify": Feature(
        lambda f: phm_dask.load_model(f.weak_model).classify_to(
            f.weak_test, f"{f.out}.parquet", overwrite=True
        ),
        "classify {weak_model} {weak_test}" + _WRITE,
        "weak_test",
    ),
    "localise": Feature(
        lambda f: _detect(f.weak_model, f.weak_test, f),
        "detect {weak_model} {weak_test}" + _WRITE,
        "weak_test",
    ),
    "gram": Feature(_gram, None, "weak_test"),
}


def time_features(inputs: Inputs, names: list[str], sizes: list[str], batch: int) -> Iterator[Row]:
    """Python and the command have one core, and the cluster has two workers.

    The command's time includes its start. The others follow a small job that has loaded the
    libraries and started the workers. Kernels come from the disk cache.
    """
    weak = any(FEATURES[name].measured_on in ("weak_train", "weak_test") for name in names)
    if weak:
        in_fresh_process(_train_weak, inputs)
    files = {
        size: in_fresh_process(_prepare, inputs, size, weak, batch) for size in {"small", *sizes}
    }
    for name in names:
        feature = FEATURES[name]
        for size in sizes if feature.measured_on else sizes[:1]:
            job, row = (name, files["small"], files[size]), {"feature": name}
            if feature.measured_on:
                row["input"] = in_fresh_process(
                    _describe, getattr(files[size], feature.measured_on)
                )
            if feature.python:
                row["Python s"], row["Python MiB"] = in_fresh_process(_call, *job, None)
            if feature.command:
                words = [word.format_map(vars(files[size])) for word in feature.command.split()]
                row["command s"], row["command MiB"] = run_phm(*words)
            if feature.python and feature.is_graph:
                row["cluster s"] = in_fresh_process(_call, *job, _WORKERS, one_core=False).seconds
            yield {column: row.get(column) for column in _COLUMNS}


def _call(name: str, small: Files, files: Files, workers: int | None) -> Cost:
    function = FEATURES[name].python
    assert function is not None
    with phm_dask.cluster(workers):
        function(small)
        start = time.perf_counter()
        function(files)
        return Cost(time.perf_counter() - start, peak_mib())


def _describe(source: str) -> str:
    from phm_dask.files.formats import list_images
    from phm_dask.files.images import image_shape

    shapes = [image_shape(image) for image in list_images(source)]
    return f"{len(shapes):,} × {sum(h * w for h, w in shapes) / len(shapes) / 1e6:.2f} MP"


def _train_weak(inputs: Inputs) -> None:
    classifier = phm_dask.HighOrderClassifier().fit(inputs.dataset("weak_train"))
    classifier.save(inputs.scratch / "weak.zarr", overwrite=True)


def _prepare(inputs: Inputs, size: str, weak: bool, batch: int) -> Files:
    from phm_dask.files.formats import write_annotations

    is_small = size == "small"
    tables = {name: str(inputs.scratch / f"{name}-{size}.csv") for name in _SMALL}
    for name, table in tables.items():
        if weak or not name.startswith("weak"):
            write_annotations(table, inputs.dataset(name, _SMALL[name] if is_small else None))
    return Files(
        **tables,
        image=inputs.dataset("test").images[0].image if is_small else _mosaic(inputs),
        batch=str(inputs.copies("test", _SMALL["test"] if is_small else batch)),
        model=str(inputs.model("aircraft")),
        weak_model=str(inputs.scratch / "weak.zarr"),
        out=str(inputs.scratch / "out"),
    )


def _mosaic(inputs: Inputs) -> str:
    import numpy as np

    from phm_dask.files.images import read_grey, write_picture

    side = min(_MOSAIC_SIDE, inputs.limit or _MOSAIC_SIDE)
    greys = [read_grey(item.image) for item in inputs.dataset("test", side**2)]
    cells = [np.pad(grey, (0, 640), mode="reflect")[:640, :640] for grey in greys]
    rows = [[cells[(y * side + x) % len(cells)] for x in range(side)] for y in range(side)]
    write_picture(path := inputs.scratch / "mosaic.tif", np.block(rows))
    return str(path)
