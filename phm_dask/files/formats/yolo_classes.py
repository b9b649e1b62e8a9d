"""What the numbers in YOLO's label files stand for."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Classes:
    """Class names by number, and the file that gives them."""

    path: str = ""
    names: dict[int, str] = field(default_factory=dict)
    key_point_values: int | None = None  # how many follow each box, where the file says

    def label(self, value: float) -> str:
        if value < 0 or not value.is_integer():
            raise ValueError(f"the class number is {value:g}, but must be 0, 1, 2, …")
        if self.names and value not in self.names:
            raise ValueError(f"class {value:g} has no name in {self.path}")
        return self.names.get(int(value), str(int(value)))
