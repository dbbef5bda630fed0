"""`init`: set a project up."""

from pathlib import Path

import click

from evidence_tool.cli.options import PATH, json_option, project_dir_option
from evidence_tool.cli.output import print_json, say


@click.command()
@project_dir_option
@click.option("--target-dir", type=PATH, metavar="DIR", help="dbt's artifacts. Default: the project's.")
@click.option("--write", is_flag=True, help="Add the checks to the project's YAML files.")
@json_option
def init(project_dir: Path | None, target_dir: Path | None, write: bool, as_json: bool) -> None:
    """Write a commented evidence.yml, and suggest the checks that each model lacks.

    Their YAML goes to stdout and all else to stderr. Only --write edits your files: it adds lines,
    and leaves comments and layout as they are.

    \b
    Example:
      dbt parse && evidence_tool init --write
    """
    from evidence_tool.render.init import init_text, init_yaml
    from evidence_tool.review import init as initializing

    advice = initializing.init(project_dir, target_dir, write=write)
    if as_json:
        print_json(advice)
    else:
        say(init_text(advice), err=True)
        say(init_yaml(advice).rstrip())
