"""An estimator's methods for collections of images and videos, which run as Dask graphs."""

from collections.abc import Sequence

lazy import dask.dataframe as dd

from phm_dask.data.thresholds import MinScore
from phm_dask.estimators.arguments import checked_path
from phm_dask.files import paths
from phm_dask.graphs.tasks import Count, Detect
lazy from phm_dask.files.formats import list_sources
lazy from phm_dask.files.formats.sources import Sources
lazy from phm_dask.graphs.batches import table
lazy from phm_dask.graphs.report import Report
lazy from phm_dask.graphs.writing import write_detections, write_scores


class CollectionJobs:
    """Detecting and counting, lazily or to a file. The estimator gives ``_task``."""

    def detect(
        self,
        sources: Sources,
        min_score: MinScore = 0.5,
        *,
        labels: Sequence[str] | None = None,
        every: int = 1,
    ) -> dd.DataFrame:
        """Detect in many images or videos, lazily. One that fails is named in a warning.

        Parameters
        ----------
        sources : path, folder, glob, URL, Dataset or array, or a list of them
            Arrays are named array-0, array-1 and so on.
        min_score : float, or dict of str to float
            The least probability of a detection, from 0 to 1. Classes that a dict omits keep 0.5.
        labels : sequence of str, optional
            The classes to report, by default all.
        every : int
            Take the frames 0, ``every``, 2 × ``every`` and so on of each video.

        Returns
        -------
        dask.dataframe.DataFrame
            A row of image, label, cx, cy, width, height, angle and score for each object. If there
            is a video, a last column gives the frame, counted from 0.

        Examples
        --------
        >>> from phm_dask import load_model
        >>> detector = load_model("tests/stored/format-1/default.zarr")
        >>> detector.detect("tests/stored/format-1/scenes/single-*.png").compute().shape
        (2, 8)
        """
        return table(self._task(Detect, min_score, labels, every), list_sources(sources))

    def detect_to(
        self,
        sources: Sources,
        path: paths.PathLike,
        *,
        min_score: MinScore = 0.5,
        labels: Sequence[str] | None = None,
        every: int = 1,
        format: str | None = None,
        overlays: paths.PathLike | None = None,
        overwrite: bool = False,
    ) -> Report:
        """Detect and write the results, as ``phm detect`` does. Parquet streams, and resumes.

        ``sources``, ``min_score``, ``labels`` and ``every`` are as for `detect`.

        Parameters
        ----------
        path : path or URL
            Where to write. Its extension chooses a table in CSV or Parquet, or GeoJSON.
        format : str, optional
            Another format, named as for ``--format``, such as "coco" or "labelme".
        overlays : path or URL, optional
            A folder for pictures and videos of the detections.
        overwrite : bool
            Whether to replace earlier results.

        Returns
        -------
        Report
            The numbers of ``images`` and ``rows``, and the ``failures``.
        """
        task, path = self._task(Detect, min_score, labels, every), checked_path("path", path)
        folder = None if overlays is None else checked_path("overlays", overlays)
        return write_detections(task, sources, path, format, folder, overwrite)

    def count(
        self,
        sources: Sources,
        min_score: MinScore = 0.5,
        *,
        labels: Sequence[str] | None = None,
        every: int = 1,
    ) -> dd.DataFrame:
        """Count the objects that `detect` finds, lazily. The parameters are the same.

        Returns
        -------
        dask.dataframe.DataFrame
            A row of image, label and count for each image or frame and each class, zeros too.

        Examples
        --------
        >>> from phm_dask import load_model
        >>> detector = load_model("tests/stored/format-1/default.zarr")
        >>> counts = detector.count("tests/stored/format-1/scenes/single-000.png").compute()
        >>> sorted(counts["count"])
        [0, 1]
        """
        return table(self._task(Count, min_score, labels, every), list_sources(sources))

    def count_to(
        self,
        sources: Sources,
        path: paths.PathLike,
        *,
        min_score: MinScore = 0.5,
        labels: Sequence[str] | None = None,
        every: int = 1,
        overwrite: bool = False,
    ) -> Report:
        """Write the table of `count`, as ``phm count`` does. Parquet streams, and resumes."""
        task = self._task(Count, min_score, labels, every)
        return write_scores(task, sources, checked_path("path", path), overwrite)

    def _task[TaskT: (Detect, Count)](
        self, kind: type[TaskT], min_score: MinScore, labels: Sequence[str] | None, every: int
    ) -> TaskT:
        raise NotImplementedError
