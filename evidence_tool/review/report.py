"""The report: assets, metrics and exposures by partition, with their history, incidents and integrity."""

from datetime import datetime
from typing import Any

from evidence_tool.common import limits, partitions
from evidence_tool.common.collector import collector_paused
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import format_time
from evidence_tool.datasets.trust import Graph, recorded_graphs
from evidence_tool.review.report_cells import RowMaker
from evidence_tool.review.report_columns import DEFAULT_PARTITIONS, choose_columns
from evidence_tool.review.report_commands import CommandWriter
from evidence_tool.review.report_integrity import verified
from evidence_tool.review.report_model import Cell, Pool, Report, Row
from evidence_tool.review.report_past import Past
from evidence_tool.review.report_readers import ReaderRows
from evidence_tool.review.report_waivers import waiver_statuses
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace

__all__ = ["DEFAULT_PARTITIONS", "Cell", "Pool", "Report", "Row", "report"]


@collector_paused()
def report(
    workspace: Workspace,
    partition: str | None = None,
    graph: Graph | None = None,
    *,
    as_of: datetime | None = None,
) -> Report:
    """The report for a range, or by default the last 120 partitions.

    `graph` defaults to the metrics on record.
    """
    pool = Pool[Any]()
    with reading(workspace, as_of) as view:
        definitions = view.definitions()
        if not definitions:
            raise EvidenceError(
                f"The ledger {workspace.ledger.name} is empty. Run `evidence_tool generate` first."
            )
        columns, graphs = choose_columns(view, partition), [graph] if graph else recorded_graphs(view)
        readers = ReaderRows(view, columns, graphs, pool)
        reader_rows = readers.metrics + readers.exposures
        if len(columns.keys) * (len(definitions) + len(reader_rows)) > limits.REPORT_CELLS:
            raise EvidenceError(
                f"The report would be over the limit of {limits.REPORT_CELLS:,} cells. Shorten --partition."
            )
        waivers = waiver_statuses(view, columns.keys)
        past = Past(view, columns, waivers)
        maker, rows = RowMaker(view, columns, past, pool), []
        for number, row in enumerate(maker.rows(list(definitions.values())), 1):
            workspace.progress(f"Reading asset {number:,} of {len(definitions):,}")
            rows += [row] if row else []
        if partition is None:
            maker.incidents.add_open(asset for asset, known in definitions.items() if not known.retired)
        readers.judge(workspace.progress)
        CommandWriter(workspace, view, pool).write(maker.to_fix, reader_rows, columns.keys)
        everything = columns.is_everything and not as_of
        projects = {known.id.split(".")[1] for known in definitions.values() if known.dataset.has_build}
        return Report(
            title=", ".join(sorted(projects)[:3]) or "Datasets",
            written_at=format_time(view.now),
            keys=columns.keys,
            assets=rows,
            metrics=readers.metrics if graphs else None,
            waivers=[status.row() for status in waivers],
            verification=verified(workspace, view, past, maker.placed, pool, everything),
            values=pool.values,
            exposures=readers.exposures,
            incidents=maker.incidents.incidents(),
            families=[partitions.family(key) for key in columns.keys],
            children=view.graph.children,
            left_out=columns.left_out,
            verified_all=everything,
            as_of=view.recorded_by,
            options=workspace.command()[1:],
        )
