"""docs/commands.md, made from the commands' own help. `make docs` writes it."""

import click

from evidence_tool.cli.main import main

INTRODUCTION = """# Commands

`make docs` writes this page from each command's `--help`.

- Exit status: 0 for done or yes, 1 when the answer is no, 2 for unusable input or usage, or a crash. An
  error is one message on stderr.
- Options follow the command. `--json` puts only JSON on stdout.
- An asset is named by its dbt `unique_id`, or by a short name that fits only one: `fct_orders`,
  `customers.v2`, `raw.orders` for a source, or `NAMESPACE/NAME`.
- [Partition keys](checks.md#partitions) are written as for the checks.
- A duration is `90s`, `15m`, `1h30m` or `7d`. A time is `2026-04-17` or `2026-04-17T06:30:00Z`.
"""


def contexts(context=None):
    """A context for each command, groups included."""
    context = context or click.Context(
        main, info_name="evidence_tool", terminal_width=100, **main.context_settings
    )
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from contexts(
                click.Context(group.get_command(context, name), info_name=name, parent=context)
            )


def reference():
    sections = (
        f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in contexts()
    )
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
