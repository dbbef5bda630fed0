"""The dbt commands of one `build`, and exactly what each of them did."""

import sys
import tempfile
import uuid
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from evidence_tool.artifacts.dag import ResultsFile, read_dag
from evidence_tool.artifacts.log import LogTail
from evidence_tool.artifacts.model import Asset, Invocation, Project, Result, Run
from evidence_tool.artifacts.results import RUN_RESULTS
from evidence_tool.artifacts.run import read_target
from evidence_tool.common.errors import EvidenceError
from evidence_tool.runs import catch_up
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.runs.process import Dbt

_CATCHING_UP = (
    "A failed test made dbt skip models for the whole range. Building them now, for its good partitions."
)


class Steps:
    def __init__(
        self, program: Dbt, arguments: DbtArguments, project: Project, token: str, output: IO[Any] | None
    ) -> None:
        self.runs: list[Run] = []
        self.status = 0  # the first exit status that was not 0
        self._program, self._arguments, self._project = program, arguments, project
        self._token, self._output = token, output

    def run(self, command: list[str], to_build: Sequence[Asset] = ()) -> None:
        log, started = LogTail(self._arguments.log_dir), datetime.now(UTC)
        status, _ = self._program.run(command, self._output)
        ended = datetime.now(UTC)
        try:
            run = self._own_results(started)
        except EvidenceError as error:
            if status in (0, 1):  # after a crash, no results are to be expected
                warnings.warn(str(error), RuntimeWarning, stacklevel=2)
            unfinished = Invocation(
                f"unfinished-{uuid.uuid4()}", command[0], started, ended, {}, incomplete=True
            )
            run = Run(self._project, [unfinished])
        (invocation,) = run.invocations
        invocation.incomplete |= self._program.interrupted or status not in (0, 1)
        invocation.empty_or_sampled = bool(invocation.empty_or_sampled or self._arguments.empty_or_sampled)
        if to_build and (status or invocation.incomplete):
            # dbt lists only what it finished. Where its log cannot tell, all the rest may be half written.
            began = log.started_nodes()
            for asset in to_build:
                if asset.id not in invocation.results and (began is None or asset.id in began):
                    invocation.results[asset.id] = Result("unfinished", started, ended)
        for earlier in self.runs:  # which skipped these
            for node in invocation.results:
                earlier.invocations[0].results.pop(node, None)
        self.runs.append(run)
        self.status = self.status or status

    def catch_up(self) -> None:
        """Build what a failed test made the first command skip, and then test it."""
        if self._stopped or not self.status:
            return
        arguments = self._arguments
        first = ResultsFile(arguments.target_dir)
        statuses = first.statuses
        if not catch_up.a_test_failed(statuses):
            return
        dag = read_dag(arguments.target_dir)
        if catch_up.to_build(dag, statuses, arguments.favors_state):
            print(_CATCHING_UP, file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            state = Path(folder)
            if nodes := catch_up.to_build(dag, statuses, arguments.favors_state):
                assets = [asset for asset in self._project.assets.values() if asset.id in nodes]
                first.write_only(nodes, state)
                self.run(arguments.build_skipped(state, any(asset.batch_grain for asset in assets)), assets)
                if self._stopped:
                    return
                # What is still not built counts as failed, so that its old table is not tested.
                statuses |= dict.fromkeys(nodes, "error")
                ran = ResultsFile(arguments.target_dir).statuses
                statuses |= {node: status for node, status in ran.items() if status != "skipped"}
            if nodes := catch_up.to_test(dag, statuses, arguments.favors_state):
                first.write_only(nodes, state)
                self.run(arguments.test_skipped(state, self._program.help))

    @property
    def _stopped(self) -> bool:
        return self._program.interrupted or self.runs[-1].invocations[0].incomplete

    def _own_results(self, started: datetime) -> Run:
        target_dir = self._arguments.target_dir
        run = read_target(target_dir)
        (invocation,) = run.invocations
        if invocation.finished < started or invocation.token not in (self._token, None):
            raise EvidenceError(
                f"{target_dir / RUN_RESULTS} is of another invocation. "
                "Give builds that run at the same time each a --target-path."
            )
        return run
