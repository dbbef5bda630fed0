"""Vendor extensions of an Ossie model, and the derived metrics that the DATUS one declares."""

from typing import Any

import msgspec

from evidence_tool.common import limits
from evidence_tool.lineage.model import Metric, Problem, Read, ReadKind, unknown_reference
from evidence_tool.lineage.readers.datus_windows import windows_of
from evidence_tool.lineage.readers.documents import Entry
from evidence_tool.lineage.readers.ossie_names import Resolver
from evidence_tool.lineage.schema import Extension
from evidence_tool.lineage.sql.parse import ANSI, Sql, is_sql, too_deep
from evidence_tool.lineage.sql.shapes import MEMBER, WINDOW
from evidence_tool.lineage.windows import Window

# How files older than the `window` key say that a metric looks at other periods.
_OLDER_WINDOW_KEYS = ("period_over_period", "grain_to_date", "offset_window")


def split_extensions(entry: Entry, problems: list[Problem]) -> tuple[list[Extension], Entry]:
    """Every extension as written, and the settings in the DATUS one."""
    extensions: list[Extension] = []
    settings: dict[str, Any] = {}
    for key in ("custom_extensions", "nonportable_extensions"):
        for extension in (
            entry.entries(key, "extension", name_key="vendor_name") if key in entry.values else ()
        ):
            vendor, data = extension.text("vendor_name") or "", extension.values.get("data")
            extensions.append({"vendor": vendor, "data": data})
            if vendor.upper() == "DATUS":
                if isinstance(data := _decoded(data, extension.place), dict):
                    settings |= data
                else:
                    problems.append(Problem(f"the data of {extension.place} is not a JSON object"))
    return extensions, Entry(settings, f"the DATUS extension of {entry.place}")


def _decoded(data: Any, place: str) -> Any:
    try:
        value = msgspec.json.decode(data) if isinstance(data, str) else data
    except msgspec.DecodeError:
        return None
    except RecursionError as error:
        raise too_deep(place) from error
    level = [value]
    for _ in range(limits.NESTING + 1):
        inner = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        if not (level := [item for items in inner for item in items]):
            return value
    raise too_deep(place)


def define(metric: Metric, settings: Entry, home: str | None, resolver: Resolver) -> None:
    """Fill in what the metric reads: from its declaration if it is derived, else from its expression."""
    model = resolver.model
    if named := settings.text("dataset"):
        if not (dataset := model.datasets.find(named)):
            raise unknown_reference(f"metric `{metric.name}`", "dataset", named)
        home = dataset.name
    metric.time_dimension = settings.text("time_dimension")
    metric.parameters, metric.window, metric.derive = map(settings.values.get, ("params", "window", "derive"))

    windows: tuple[Window, ...] | None = ()
    if metric.window is not None or any(key in settings.values for key in _OLDER_WINDOW_KEYS):
        windows = windows_of(metric.window)
    if windows is None:
        metric.problems.append(Problem("its window is of a form that is not known"))
        windows = ()
    window = Entry(
        metric.window if isinstance(metric.window, dict) else {}, f"the window of {settings.place}"
    )

    if base := window.text("base"):
        metric.reads.append(_member(metric, "window_base", base, windows, resolver))
    is_derived = metric.derive is not None and _derive(
        metric, settings.entry("derive"), home, windows, resolver
    )
    if not base and not is_derived:
        resolver.resolve_metric(metric, home, windows)
    if second := window.entry("frame").text("second"):
        metric.reads.append(_member(metric, "window_second", second, windows, resolver))
    if metric.window is not None:
        metric.form = WINDOW


def _member(
    metric: Metric, kind: ReadKind, name: str, windows: tuple[Window, ...], resolver: Resolver
) -> Read:
    if not (member := resolver.model.metrics.find(name)):
        raise unknown_reference(f"metric `{metric.name}`", "metric", name)
    return Read(kind, member.name, windows)


def _derive(
    metric: Metric, derive: Entry, home: str | None, windows: tuple[Window, ...], resolver: Resolver
) -> bool:
    """Whether the declaration was of a known type. If not, the metric's own expression stands in."""
    dialect = metric.expression.dialect if metric.expression and is_sql(metric.expression.dialect) else ANSI
    if derive.text("type") == "filter":
        base = _member(metric, "derive_base", derive.required("base"), windows, resolver)
        metric.reads.append(base)
        metric.form, metric.is_filtered = MEMBER, True
        if where := resolver.formula(metric, Sql(derive.required("where"), dialect), "filter"):
            names = [name._replace(tested=True) for name in where.names]
            near = [home] if home else resolver.datasets_named_by(resolver.model.metrics[base.name])
            for dataset in resolver.place(metric, names, near):
                metric.reads.append(Read("aggregates", dataset, windows, True, base.name))
        return True
    if derive.text("type") == "compose":
        if formula := resolver.formula(metric, Sql(derive.required("expr"), dialect), "composition"):
            metric.form = formula.form
            for name in formula.names:
                metric.reads.append(
                    _member(metric, "compose_member", ".".join(name.parts), windows, resolver)
                )
        return True
    metric.problems.append(Problem("its `derive` is of a type that is not known"))
    return False
