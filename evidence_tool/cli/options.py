"""Options that several commands share, so that each means one thing everywhere."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

project_dir_option = click.option(
    "--project-dir",
    type=PATH,
    metavar="DIR",
    help="The dbt project. Default: $DBT_PROJECT_DIR, else the nearest folder with dbt_project.yml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
