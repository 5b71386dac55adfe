"""What `reconstruct` leaves to the daemon's judge of a scan."""

from collections.abc import Mapping
from typing import Any

from .client import Client
from .errors import InvalidArgumentError, NotReadyError
from .settings import SettingValue

# These work on light, so to give one says what the frames hold.
_NEED_LIGHT = ("dezinger", "air_columns", "retrieve_phase_method", "masked_pixels")


def leaves_axis(stated: Mapping[str, SettingValue]) -> bool:
    ways = stated.get("rotation_axis"), stated.get("rotation_axis_auto")
    return "auto" in ways or (ways == (None, None) and stated.get("geometry") != "vector")


def ask_verdict(
    daemon: Client, stated: Mapping[str, SettingValue], *, has_references: bool, has_angles: bool
) -> tuple[dict[str, Any], float]:
    """The settings that the frames held call for, and the factor that their angles lack."""
    light = has_references or any(stated.get(name) for name in _NEED_LIGHT)
    axis_open, values_open = leaves_axis(stated), stated.get("minus_log") is None and not light
    # Where the caller asked for "auto", even an empty scan must show its axis.
    must_find = "auto" in (stated.get("rotation_axis"), stated.get("rotation_axis_auto"))
    verdict = daemon._connection.call(
        "FindAxis",
        axis_given=not axis_open,
        values_unknown=values_open,
        angles_missing=not has_angles and stated.get("geometry") != "vector",
    )
    if verdict.values == "unclear":
        raise InvalidArgumentError(
            "the projections may be light or attenuation: give minus_log=True or False"
        )
    if verdict.angle_scale == 0:
        raise InvalidArgumentError(
            "the views show neither a half-turn nor a turn for sure: give the angles"
        )
    decided: dict[str, Any] = {}
    if verdict.estimate.HasField("rotation_axis"):
        decided["rotation_axis"] = verdict.estimate.rotation_axis
    elif must_find or (axis_open and not verdict.empty):
        raise NotReadyError(
            f"the rotation axis cannot be found: {verdict.estimate.doubt}. "
            'Give rotation_axis, as a column or "middle"'
        )
    if values_open and verdict.values == "attenuation":
        decided["minus_log"] = False
    if stated.get("file_type") is None and verdict.offset:
        decided["file_type"] = "double_fov"
    return decided, verdict.angle_scale
