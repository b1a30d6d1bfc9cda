"""Where a chain of crops, flips and one resize takes the pixels of one picture."""

from dataclasses import dataclass, field


@dataclass
class Geometry:
    """First `box` is cut out and resized. Then `window` is cut out of that, and flipped.

    Both are [top, left, height, width]. The window may reach beyond the picture.
    """

    box: list[int]
    resized: tuple[int, int] | None = None
    window: list[int] = field(default_factory=list)
    flips: list[bool] = field(default_factory=lambda: [False, False])  # of rows, of columns

    @property
    def size(self) -> tuple[int, int]:
        height, width = (self.window or self.box)[2:]
        return height, width

    def flip(self, axis: int) -> None:
        self.flips[axis] = not self.flips[axis]

    def resize(self, size: tuple[int, int]) -> None:
        if self.resized is not None:
            raise ValueError("it would resize what a crop has padded")
        self.resized, self.window = size, [0, 0, *size]

    def crop(self, top: int, left: int, height: int, width: int) -> None:
        before = self.size
        if min(top, left) < 0 or top + height > before[0] or left + width > before[1]:
            if self.resized is None:
                self.resize(before)
            elif self.window != [0, 0, *self.resized]:
                raise ValueError("it would pad what was cropped after the resize")
        part = self.window or self.box
        for axis, (first, length) in enumerate([(top, height), (left, width)]):
            part[axis] += before[axis] - first - length if self.flips[axis] else first
        part[2:] = height, width
