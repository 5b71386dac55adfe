"""The daemon's settings. Their names come from the daemon: none is spelt in this package."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

SettingValue = bool | int | float | str | ArrayLike | None
"""None returns a setting to its default. An array is a table of vectors, [view][12]."""


class Settings(dict[str, Any]):
    """A copy of the values by name. None is one that is worked out from the data."""

    revision: int
    """Counts from 1, and goes up with each change."""


@dataclass(frozen=True)
class SettingDescription:
    name: str
    type: Literal["bool", "integer", "number", "choice", "text"]
    unit: str
    help: str
    choices: tuple[str, ...]
    default_value: str
    """As a flag would take it. Empty where the default is worked out from the data."""
