"""The columns of a table of results."""

from collections.abc import Iterable
from dataclasses import dataclass

from phm_dask.files.frames import split_frame

_WHOLE_NUMBERS = ("count", "frame")


@dataclass(frozen=True)
class Schema:
    """The columns ``image`` and ``label``, some numbers, and ``frame`` if there is a video."""

    numbers: tuple[str, ...]
    has_frames: bool = False

    @property
    def types(self) -> dict[str, str]:
        """Each column's name and Arrow type."""
        numbers = (*self.numbers, "frame") if self.has_frames else self.numbers
        kinds = {name: "int64" if name in _WHOLE_NUMBERS else "float64" for name in numbers}
        return {"image": "string", "label": "string", **kinds}

    def rows(self, image: str, values: Iterable[tuple]) -> list[tuple]:
        """Return an image's rows, given a label and the numbers for each."""
        width = 1 + len(self.numbers)
        if not self.has_frames:
            return [(image, *row[:width]) for row in values]
        file, frame = split_frame(image)
        return [(file, *row[:width], frame) for row in values]
