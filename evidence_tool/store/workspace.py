"""What every command works in: a dbt project, its settings, a store and a ledger."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from evidence_tool.artifacts.project import find_project_dir
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.times import Clock, stamp
from evidence_tool.config.load import find_config, load_config
from evidence_tool.config.settings import Config
from evidence_tool.store.ledger import Ledger

DEFAULT_STORE = "reports/run_evidence"


class Workspace:
    """Each argument defaults as the command-line option of the same name does.

    `progress` is told, in a few words, what long work is doing.
    """

    def __init__(
        self,
        project_dir: Path | str | None = None,
        *,
        store: Path | str | None = None,
        ledger: str | None = None,
        config: Path | str | None = None,
        clock: Clock | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.project_dir = find_project_dir(project_dir)
        self.store = Path(store or os.environ.get("EVIDENCE_STORE") or self.project_dir / DEFAULT_STORE)
        self.ledger_url = ledger or os.environ.get("EVIDENCE_LEDGER") or None
        self.ledger = Ledger(self.store, self.ledger_url)
        self.clock = clock or Clock()
        self.progress = progress or (lambda _: None)
        self.config_path = config or os.environ.get("EVIDENCE_CONFIG") or None

    @cached_property
    def config(self) -> Config:
        path = Path(self.config_path) if self.config_path else find_config(self.project_dir)
        return load_config(path) if path else Config()

    def now(self) -> str:
        return stamp(self.clock.now())

    def command(self, *words: str, partition: str = UNPARTITIONED) -> list[str]:
        """A command line that works in this workspace. The ledger's URL is left to $EVIDENCE_LEDGER."""
        options = [] if partition == UNPARTITIONED else ["--partition", partition]
        if self.project_dir != Path():
            options += ["--project-dir", str(self.project_dir)]
        if self.store != self.project_dir / DEFAULT_STORE:
            options += ["--store", str(self.store)]
        if self.config_path:
            options += ["--config", str(self.config_path)]
        end = words.index("--") if "--" in words else len(words)
        return ["evidence_tool", *words[:end], *options, *words[end:]]
