"""The environment of the programs that the tool starts."""

import os

SIGNING_KEY = "EVIDENCE_SIGNING_KEY"


def child_environment() -> dict[str, str]:
    """This process's, less the signing key: a dbt package or a consumer could print it, or sign with it."""
    return {name: value for name, value in os.environ.items() if name != SIGNING_KEY}
