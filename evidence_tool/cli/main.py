"""The entry point: loads only the command that was asked for, and turns errors into exit 2."""

import atexit
import gc
import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from evidence_tool.cli.output import say, show_progress
from evidence_tool.common.collector import long_lived
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import printable
from evidence_tool.version import __version__

# The commands under each heading of --help: the module of this package that defines each, and the first
# sentence of its help. That is repeated here so that --help need import none of them.
GROUPS = {
    "Set up and record runs": {
        "init": ("init", "Write a commented evidence.yml, and suggest the checks that each model lacks."),
        "build": ("runs", "Run `dbt build`, and turn what it did into evidence."),
        "generate": ("runs", "Turn dbt's artifacts into evidence with a release decision."),
    },
    "Ask about data": {
        "gate": ("gate", "May these assets be consumed? Exits 0 for yes, 1 for no."),
        "explain": ("review", "Show why an asset has its decision, what that affects, and what to run next."),
        "dataset": ("dataset", "Look at datasets, and report their states from outside dbt."),
        "lineage": ("lineage", "Where metrics come from."),
    },
    "Handle a failure": {
        "waive": ("gate", "Let consumers use blocked data, until its failures end."),
        "recall": ("gate", "Mark released data as bad, and shut all that was built from it."),
        "recheck": ("warehouse", "Take profiles, and run the checks of the partitions that changed."),
        "backfill": ("consumers", "Plan how to fix what is missing, failed or expired."),
    },
    "Pass releases on": {
        "promote": (
            "warehouse",
            "Copy usable partitions to the promoted schema, where dashboards read them.",
        ),
        "dispatch": ("consumers", "Run the consumers in evidence.yml whose datasets are usable."),
        "publish": ("publish", "Tell Airflow, Dagster, OpenLineage, Slack and webhooks what is new."),
    },
    "Share with a team": {
        "serve": ("service", "Offer the gate, the other questions and the two pages over HTTP."),
        "token": ("service", "Say who may use the service."),
    },
    "Audit": {
        "report": (
            "review",
            "Write one offline page: "
            "a calendar of verdicts with their history, incidents, waivers and integrity.",
        ),
        "verify": ("audit", "Find edited, missing or extra records, and removed or reordered runs."),
        "validate": ("audit", "Check record files, or all below a folder, against the schema."),
        "prune": ("audit", "Move the record files of old runs into an archive, in a folder or on S3."),
        "ledger": ("ledger", "Look after the ledger."),
    },
}
# Each command's module.
COMMANDS = {name: module for group in GROUPS.values() for name, (module, _) in group.items()}

atexit.register(gc.freeze)  # or Python searches all the modules for cycles, just before it ends


class _Unusable(click.ClickException):
    exit_code = 2


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {printable(str(message))}", err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    @long_lived()
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"evidence_tool.cli.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, group in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a name's letters
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
                raise  # click deals with these, and ends quietly under `| head`
            except EvidenceError as error:
                raise _Unusable(printable(str(error))) from error
            except OSError as error:
                raise _Unusable(f"{error}. Check the path, its permissions and the free space.") from error
            except UnicodeError as error:
                raise _Unusable("An argument or a variable is not UTF-8 text. Check the locale.") from error
            except MemoryError as error:
                error.__traceback__ = None  # its frames hold the memory that the message needs
                raise _Unusable(
                    "The memory ran out. Give the command more, or a shorter range of partitions."
                ) from None
            except Exception as error:  # Python would exit 1, which reads as "the answer is no"
                import traceback

                say(traceback.format_exc(), err=True)
                raise _Unusable(
                    "evidence_tool has crashed, and has no answer. Please report it with the lines above."
                ) from error
            finally:
                show_progress("")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="evidence_tool")
def main() -> None:
    """A release gate for dbt data: may this asset, at this partition, be consumed?

    Exit status: 0 done or yes, 1 the answer is no, 2 unusable input or usage, or a crash.

    \b
    Example:
      evidence_tool build --partition 2026-04-17
      evidence_tool gate fct_orders --partition 2026-04-17
    """
