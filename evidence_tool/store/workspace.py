"""What every command works in: a dbt project, its settings, a store and a ledger."""

import getpass
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evidence_tool.artifacts.project import find_project_dir
from evidence_tool.common.environment import SIGNING_KEY
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.text import printable
from evidence_tool.common.times import Clock, stamp
from evidence_tool.config.load import find_config, load_config
from evidence_tool.config.settings import Config
from evidence_tool.store.ledger import Ledger

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import SigningKey

DEFAULT_STORE = "reports/run_evidence"
_ACTOR_VARIABLES = (
    "EVIDENCE_ACTOR",
    "GITHUB_TRIGGERING_ACTOR",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "BUILDKITE_BUILD_CREATOR",
    "CIRCLE_USERNAME",
    "BUILD_REQUESTEDFOR",
    "BUILD_USER_ID",
)


class Workspace:
    """Each argument defaults as the command-line option of the same name does.

    `progress` is told, in a few words, what long work is doing. `actor` is who new facts are from.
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
        actor: str | None = None,
    ) -> None:
        self.project_dir = find_project_dir(project_dir)
        self.store = Path(store or os.environ.get("EVIDENCE_STORE") or self.project_dir / DEFAULT_STORE)
        self.ledger_url = ledger or os.environ.get("EVIDENCE_LEDGER") or None
        self.ledger = Ledger(self.store, self.ledger_url)
        self.clock = clock or Clock()
        self.progress = progress or (lambda _: None)
        self.config_path = config or os.environ.get("EVIDENCE_CONFIG") or None
        self._actor = (actor or "").strip()

    @cached_property
    def actor(self) -> str:
        """The one given, else $EVIDENCE_ACTOR, else the CI's user, else the system's."""
        named = (os.environ.get(name, "").strip() for name in _ACTOR_VARIABLES)
        try:
            return printable(self._actor or next(filter(None, named), None) or getpass.getuser())
        except (KeyError, OSError):  # as in a container whose user has no name
            return f"uid {os.getuid()}"

    @cached_property
    def config(self) -> Config:
        path = Path(self.config_path) if self.config_path else find_config(self.project_dir)
        return load_config(path) if path else Config()

    @cached_property
    def signing_key(self) -> "SigningKey | None":
        """From $EVIDENCE_SIGNING_KEY. Raises if that is set and cannot be used."""
        if SIGNING_KEY not in os.environ:
            return None
        from evidence_tool.store.signing.keys import load_signing_key

        return load_signing_key(os.environ[SIGNING_KEY])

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
