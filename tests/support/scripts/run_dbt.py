"""dbt, for a fork that starts in another folder than its project's."""

import gc
import os

from dbt.cli.main import cli

gc.disable()
os.dup2(1, 2)
os.chdir(os.environ["DBT_PROFILES_DIR"])
cli()
