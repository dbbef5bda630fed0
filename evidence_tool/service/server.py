"""Running the service under uvicorn."""

import os
import threading
import warnings
from datetime import timedelta
from typing import Any

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.common.text import printable
from evidence_tool.publish.publishing import publish
from evidence_tool.service.tokens import list_tokens
from evidence_tool.store.workspace import Workspace

try:
    import uvicorn

    from evidence_tool.service.backend import RequestWorkspace
    from evidence_tool.service.responses import log
except ImportError as error:
    raise MissingExtraError("`serve`", "server") from error

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "INFO", "propagate": False} for name in ("uvicorn", log.name)
    },
}


def serve(
    workspace: Workspace, host: str, port: int, workers: int = 1, publish_every: timedelta | None = None
) -> None:
    """Until the process is told to stop. A fault in the settings or the ledger is found first."""
    if not host.strip():
        raise EvidenceError("--host is empty. Write 0.0.0.0 if you mean every address.")
    if not workspace.config.publish and publish_every is not None:
        raise EvidenceError("--publish-every needs targets, and evidence.yml has no `publish` section.")
    if publish_every is not None and publish_every < timedelta(seconds=1):
        raise EvidenceError("--publish-every is at least 1s.")
    _ = workspace.signing_key  # one that cannot be used must stop it here, and not at the first POST
    if all(token.revoked_at for token in list_tokens(workspace)):
        _warn(f"The ledger {workspace.ledger.name} has no token yet. Run `evidence_tool token create`.")
    if host not in _LOOPBACK:
        _warn("The service speaks plain HTTP. Put a TLS proxy before it, or tokens can be read on the way.")
    if publish_every:
        threading.Thread(target=_keep_publishing, args=(workspace, publish_every), daemon=True).start()
    os.environ.update(_environment(workspace))  # for each worker, which is a new process
    try:
        uvicorn.run(
            "evidence_tool.service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=_LOGGING,
            access_log=False,  # it would hold whole URLs
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
    except SystemExit as error:
        raise EvidenceError(
            f"The service could not start on {host}:{port}. The log above says why. Check --host and --port."
        ) from error


def _environment(workspace: Workspace) -> dict[str, str]:
    places = {
        "DBT_ENGINE_PROJECT_DIR": workspace.project_dir,
        "EVIDENCE_STORE": workspace.store,
        "EVIDENCE_LEDGER": workspace.ledger_url,
        "EVIDENCE_CONFIG": workspace.config_path,
    }
    return {name: str(place) for name, place in places.items() if place}


def _keep_publishing(shared: Workspace, interval: timedelta) -> None:
    """What stops one round must not stop the next: a target comes back, and a setting is corrected."""
    while True:
        shared.clock.sleep(interval.total_seconds())
        try:
            for outcome in publish(RequestWorkspace(shared, shared.actor)):
                if outcome.sent:
                    log.info("publish %s: %d sent", outcome.target, outcome.sent)
                left = (unsent.reason for unsent in outcome.unsent if unsent.fate != "waiting")
                if reason := outcome.error or next(left, None):
                    log.warning("publish %s: %s", outcome.target, printable(reason))
        except EvidenceError as error:
            log.error("publish: %s", printable(str(error)))
        except Exception:
            log.exception("publish failed")


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)
