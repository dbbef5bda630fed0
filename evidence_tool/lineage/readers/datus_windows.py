"""The periods that each form of DATUS window looks at."""

from typing import Any

from evidence_tool.lineage.windows import GRAINS, Window, sized


def windows_of(declared: Any) -> tuple[Window, ...] | None:
    """None for a declaration that is not understood."""
    match declared:
        case {"type": "rolling", "periods": periods} if count := _whole(periods):
            return _resetting(Window("periods", count), declared)
        case {"type": "cumulative"}:
            return _resetting(Window("earlier"), declared)
        case {"offset": offset}:
            shift = _offset(offset)
            if shift is None or declared.get("calculation") == "value":
                return shift and (shift,)
            return (shift._replace(kind="compare"),)
        case {"frame": dict(frame)}:
            return _frame(frame)
        case {"rank": dict(rank)}:
            return () if _is_within_period(rank) else (Window("all"),)
        case {"value": dict(value)}:
            looks_back = _runs_forward(value) and value.get("function") == "first_value"
            return () if _is_within_period(value) else (Window("earlier" if looks_back else "all"),)
    return None


def _whole(value: Any) -> int | None:
    """A count, also where an export has written it as 7.0 or "7"."""
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _offset(offset: Any) -> Window | None:
    match offset.split() if isinstance(offset, str) else offset:
        case [number, str(unit)] if count := _whole(number):
            return sized("offset", count, unit)
        case {"count": number, "granularity": str(unit)} if count := _whole(number):
            return sized("offset", -count if offset.get("direction") == "forward" else count, unit)
    return None


def _frame(frame: dict[str, Any]) -> tuple[Window, ...] | None:
    if _is_within_period(frame):
        return ()
    if not _runs_forward(frame) or frame.get("following"):
        return (Window("all"),)
    match frame.get("preceding"):
        case "unbounded":
            return _resetting(Window("earlier"), frame)
        case preceding if (count := _whole(preceding)) is not None:
            return _resetting(Window("periods", count + 1), frame)
    return None


def _resetting(window: Window, declared: dict[str, Any]) -> tuple[Window, ...] | None:
    reset = declared.get("reset")
    return (window._replace(reset=reset),) if reset is None or reset in GRAINS else None


def _is_within_period(declared: dict[str, Any]) -> bool:
    partition = declared.get("partition")
    return isinstance(partition, dict) and partition.get("mode") == "time_bucket"


def _runs_forward(declared: dict[str, Any]) -> bool:
    order = declared.get("order") or {}
    return isinstance(order, dict) and order.get("by", "time") == "time" and order.get("direction") != "desc"
