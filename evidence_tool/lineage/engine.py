"""The Python interface to lineage."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from evidence_tool.artifacts.code import ProjectCode, manifest_in, read_project_code
from evidence_tool.artifacts.project import find_project_dir, find_target_dir
from evidence_tool.common.errors import EvidenceError, ModelError
from evidence_tool.lineage.assets.nodes import warnings_about, with_assets
from evidence_tool.lineage.assets.tracer import TracedAsset, trace_assets
from evidence_tool.lineage.facts import Facts
from evidence_tool.lineage.graph import build_graph
from evidence_tool.lineage.model import SemanticModel
from evidence_tool.lineage.ontology.document import read_ontology
from evidence_tool.lineage.ontology.lower import lower
from evidence_tool.lineage.readers.dbt import read_dbt
from evidence_tool.lineage.readers.documents import faults_in, load
from evidence_tool.lineage.readers.ossie import read_document, read_model
from evidence_tool.lineage.redaction import Redacted, Verbatim
from evidence_tool.lineage.schema import Graph
from evidence_tool.lineage.sql.parse import parsing

AnyPath = str | PathLike[str]
_MOST_WARNINGS = 50


class NoMetricsWarning(RuntimeWarning):
    """The project declares no metrics. A caller who wants only the dbt models can filter this out."""


class Engine:
    """A semantic model, read once, and its lineage graph.

    The model is an Apache Ossie file (`model_path`, with `model_name` if it holds several), or a dbt
    project's artifacts (`target_dir`), or the one inside an ontology (`ontology_path` or `ontology_text`,
    with `mapping` if it has several). With none of these, it is the dbt project of the working directory.

    A model that cannot be used raises `ModelError`. What is not understood gives a `RuntimeWarning` and
    a marked node; `warnings` lists all of them.
    """

    def __init__(
        self,
        model_path: AnyPath | None = None,
        *,
        target_dir: AnyPath | None = None,
        ontology_path: AnyPath | None = None,
        ontology_text: str | None = None,
        mapping: str | None = None,
        model_name: str | None = None,
    ) -> None:
        has_ontology = ontology_path is not None or ontology_text is not None
        for is_wrong, message in (
            (model_path and target_dir, "Give --model or --target-dir, not both."),
            (ontology_path and ontology_text is not None, "Give ontology_path or ontology_text, not both."),
            (mapping and not has_ontology, "--mapping chooses within an ontology. Give --ontology too."),
            (model_name and not model_path, "--model-name chooses within an Ossie file. Give --model too."),
        ):
            if is_wrong:
                raise ModelError(message, "usage")

        model = None
        self._target_dir: Path | None = None
        self._assets: tuple[ProjectCode, dict[str, TracedAsset]] | None = None
        ontology = Path(ontology_path) if ontology_path else ontology_text
        source = ontology_name = str(ontology_path or "the ontology text")
        with parsing():
            if model_path:
                source, model = str(model_path), _read_ossie(Path(model_path), model_name)
            elif target_dir or not has_ontology:
                source = str(target_dir or find_target_dir(find_project_dir()))
                self._target_dir = Path(source)
                with _as_unreadable():
                    model = read_dbt(self._target_dir)
            is_embedded = model is None
            if model is None or has_ontology:
                model = _add_ontology(model, ontology or "", ontology_name, mapping)
        with parsing(), faults_in(source, "ontology" if is_embedded else None):
            self._facts = Facts(model)

        self.warnings: list[str] = []
        if not model.metrics and not has_ontology:
            where = "under `metrics`" if model_path else "in the dbt project's YAML and run `dbt parse`"
            message = f"{source} has no metrics, so there is little to trace. Declare some {where}."
            self._warn([message], NoMetricsWarning)
        self._warn(self._facts.warnings())

    @property
    def has_models(self) -> bool:
        """Whether there is a dbt manifest, and so `models=True` can be asked for."""
        return self._target_dir is not None and manifest_in(self._target_dir).exists()

    def lineage(self, redact_sql: bool = False, *, models: bool = False) -> dict[str, Any]:
        """The graph, as a new dict each time.

        `redact_sql` hides SQL, descriptions and extension payloads. `models` adds dbt's sources, models and
        exposures, with the lineage of their columns.
        """
        graph = self.shared_lineage(redact_sql, models=models)
        copy: dict[str, Any] = msgspec.to_builtins(graph)
        return copy

    def shared_lineage(self, redact_sql: bool = False, *, models: bool = False) -> Graph:
        """Like `lineage`, but without a copy. Do not change it: its nodes share lists, to save memory."""
        show = Redacted(self._facts.model.metrics) if redact_sql else Verbatim()
        graph = build_graph(self._facts, show)
        return with_assets(graph, *self._traced_assets(), show) if models else graph

    def _traced_assets(self) -> tuple[ProjectCode, dict[str, TracedAsset]]:
        if self._target_dir is None or not self.has_models:
            raise ModelError("The lineage of dbt models needs manifest.json. Give --target-dir.", "usage")
        if self._assets is None:
            with _as_unreadable():
                code = read_project_code(self._target_dir)
            self._assets = code, trace_assets(code)
            self._warn(list(warnings_about(*self._assets)))
        return self._assets

    def _warn(self, messages: list[str], category: type[Warning] = RuntimeWarning) -> None:
        self.warnings += messages
        more = len(messages) - _MOST_WARNINGS
        for message in messages[:_MOST_WARNINGS] + [f"{more:,} more are on the graph's nodes."] * (more > 0):
            warnings.warn(message, category, stacklevel=3)


def _read_ossie(path: Path, model_name: str | None) -> SemanticModel:
    document = load(path, str(path), "unreadable")
    with faults_in(str(path)):
        return read_document(document, model_name)


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except EvidenceError as error:
        raise ModelError(str(error), "unreadable") from error


def _add_ontology(
    model: SemanticModel | None, source: Path | str, name: str, mapping: str | None
) -> SemanticModel:
    document = load(source, name, "ontology")
    with faults_in(name, "ontology"):
        ontology = read_ontology(document, mapping)
        if model is None:
            embedded = ontology.mapping.entry("semantic_model") if ontology.mapping else None
            model = read_model(embedded) if embedded and embedded.values else SemanticModel(ontology.name)
        lower(ontology, model)
    return model
