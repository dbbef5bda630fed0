"""`init`: set a project up."""

from pathlib import Path

import click

from evidence_tool.cli.options import PATH, json_option, project_dir_option
from evidence_tool.cli.output import print_json, say


@click.command()
@project_dir_option
@click.option("--target-dir", type=PATH, metavar="DIR", help="dbt's artifacts. Default: the project's.")
@json_option
def init(project_dir: Path | None, target_dir: Path | None, as_json: bool) -> None:
    """Write a commented evidence.yml, and print YAML for the checks that each model lacks.

    The YAML goes to stdout and all else to stderr. None of your files is edited.

    \b
    Example:
      dbt parse && evidence_tool init
    """
    from evidence_tool.render.advice import advice_text, advice_yaml
    from evidence_tool.review import advice as advising

    advice = advising.init(project_dir, target_dir)
    if as_json:
        print_json(advice)
    else:
        say(advice_text(advice), err=True)
        say(advice_yaml(advice).rstrip())
