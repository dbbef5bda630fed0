"""The options that say which semantic model is meant."""

import functools
import gc
import warnings
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evidence_tool.artifacts.project import find_project_dir, find_target_dir
from evidence_tool.cli.options import PATH, project_dir_option
from evidence_tool.cli.output import show_progress
from evidence_tool.common.errors import ModelError

if TYPE_CHECKING:
    from evidence_tool.lineage.engine import Engine
    from evidence_tool.lineage.schema import Graph


def collect_garbage_seldom() -> None:
    """Until the command ends. The collector would scan a large model again and again while it grows."""
    thresholds = gc.get_threshold()
    gc.set_threshold(10_000, 100)
    click.get_current_context().call_on_close(lambda: gc.set_threshold(*thresholds))


class ModelChoice(NamedTuple):
    project_dir: Path | None
    target_dir: Path | None
    model: Path | None
    model_name: str | None
    ontology: Path | None
    mapping: str | None

    def graph(self, redact_sql: bool = False) -> "Graph":
        graph = self.engine().shared_lineage(redact_sql)
        show_progress("")
        return graph

    def graph_with_models(self, redact_sql: bool = False, *, required: bool = False) -> "Graph":
        """Unless they are `required`, dbt's models are added only where there is a manifest."""
        from evidence_tool.lineage.engine import NoMetricsWarning

        with warnings.catch_warnings():
            if not self.model:
                warnings.simplefilter("ignore", NoMetricsWarning)
            engine = self.engine()
        show_progress("Tracing the models' SQL")
        graph = engine.shared_lineage(redact_sql, models=required or engine.has_models)
        show_progress("")
        return graph

    def engine(self) -> "Engine":
        from evidence_tool.lineage.engine import Engine

        target_dir = self.target_dir
        if not (target_dir or self.model or self.ontology):
            target_dir = find_target_dir(find_project_dir(self.project_dir))
        collect_garbage_seldom()
        show_progress("Reading the semantic model")
        return Engine(
            self.model,
            target_dir=target_dir,
            model_name=self.model_name,
            ontology_path=self.ontology,
            mapping=self.mapping,
        )

    def artifacts(self) -> Path | None:
        """dbt's target folder, if it has a manifest: a host that only reads the ledger has none."""
        from evidence_tool.artifacts.manifest import MANIFEST

        folder = self.target_dir or find_target_dir(find_project_dir(self.project_dir))
        return folder if self.target_dir or (folder / MANIFEST).exists() else None

    def defers_to_ledger(self, as_of: datetime | None) -> bool:
        """Unless a model is named, the metrics on record serve for the past, and without a `target/`."""
        is_named = bool(self.model or self.ontology or self.target_dir)
        return not is_named and (as_of is not None or not self.artifacts())

    def graph_if_any(self) -> "Graph | None":
        """Where metrics are optional, only a model that was named must be readable."""
        is_named = bool(self.model or self.ontology or self.target_dir)
        if not is_named and not self.artifacts():
            return None
        try:
            with warnings.catch_warnings(action="ignore"):  # `lineage` tells of them
                return self.graph()
        except ModelError as error:
            if is_named:
                raise
            warnings.warn(f"Metrics are left out. {error}", RuntimeWarning, stacklevel=2)
            return None


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `ModelChoice`, and passes them to the command as `choice`."""

    @project_dir_option
    @click.option("--target-dir", type=PATH, metavar="DIR", help="dbt's artifacts. Default: the project's.")
    @click.option("--model", type=PATH, metavar="FILE", help="An Apache Ossie model, in place of dbt's.")
    @click.option("--model-name", metavar="NAME", help="Which model, if that file holds several.")
    @click.option("--ontology", type=PATH, metavar="FILE", help="An Apache Ossie ontology.")
    @click.option("--mapping", metavar="NAME", help="Which of the ontology's mappings, if it has several.")
    @functools.wraps(command)
    def with_choice(**options: Any) -> Any:
        return command(choice=ModelChoice(*(options.pop(name) for name in ModelChoice._fields)), **options)

    return with_choice
