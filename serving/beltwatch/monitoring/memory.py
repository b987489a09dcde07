"""What a camera has learned of one view of its belt. A site keeps it across restarts."""

import io
from dataclasses import dataclass, fields
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

FORMAT_VERSION = 1


@dataclass(eq=False)
class ViewMemory:
    """Each is None until it is learned."""

    landmarks: np.ndarray | None = None  # the detail of what stands around the belt
    fixtures: np.ndarray | None = None  # the mean grey frame while the belt ran
    lane_detail: np.ndarray | None = None
    belt_sharpness: float | None = None
    speed: float | None = None  # lengths of the view a second
    direction: np.ndarray | None = None  # of travel, in the frame

    def learned(self) -> dict[str, np.ndarray | float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **self.learned())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if they are damaged."""
        try:
            stored: dict[str, Any] = dict(np.lib.npyio.NpzFile(io.BytesIO(data)))
        except (BadZipFile, EOFError, OSError, NotImplementedError) as error:
            raise ValueError(str(error)) from None
        known = {field.name for field in fields(cls)}
        return cls(**{name: value[()] for name, value in stored.items() if name in known})
