"""Reading evidence.yml, with a message that names the first setting at fault."""

from pathlib import Path
from typing import Any

import msgspec

from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.schemas import load_schema
from evidence_tool.common.text import did_you_mean
from evidence_tool.config.coerce import coerce
from evidence_tool.config.settings import Config, consumer_order
from evidence_tool.verdict.policy import ProfilePolicy
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.wording import short_name

CONFIG_FILE = "evidence.yml"

_SHAPES = {
    "object": "a mapping of settings",
    "array": "a list, such as [first, second]",
    "boolean": "true or false",
    "integer": "a whole number",
    "string": "text",
}


def find_config(project_dir: Path) -> Path | None:
    path = project_dir / CONFIG_FILE
    if path.exists():
        return path
    for near in project_dir.glob("[eE][vV][iI][dD][eE][nN][cC][eE].[yY]*[lL]"):
        # Passing over it in silence would release what its policy blocks.
        raise EvidenceError(f"{near} is not read. Rename it to {CONFIG_FILE}.")
    return None


def load_config(path: Path) -> Config:
    from evidence_tool.common.yaml_files import read_yaml

    document = read_yaml(path, limits.CONFIG_BYTES)
    try:
        return parse_config({} if document is None else document)
    except EvidenceError as error:
        raise EvidenceError(f"{path}: {error}") from error


def parse_config(document: Any) -> Config:
    from jsonschema import Draft202012Validator

    schema = load_schema("evidence_config")
    document = coerce(document, schema, schema["$defs"])
    faults = Draft202012Validator(schema).iter_errors(document)
    # A misspelt setting also makes a required one absent, and is the better thing to name.
    if fault := min(faults, key=lambda found: found.validator != "additionalProperties", default=None):
        raise EvidenceError(_describe(fault))
    try:
        config = msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        raise EvidenceError(f"{error}. Correct it.") from error
    for number, rule in enumerate(config.policy):
        for dates in rule.profile.except_dates if isinstance(rule.profile, ProfilePolicy) else ():
            _check_dates(dates, f"policy[{number}].profile.except_dates")
    consumer_order(config.consumers, lambda dataset: short_name(dataset).lower())
    return config


def _check_dates(text: str, where: str) -> None:
    try:
        if not partitions.period_of(partitions.expand(text)[0]):
            raise EvidenceError(f"{text!r} is no date. Write 2026-12-25, or 2026-12-24..2026-12-26.")
    except EvidenceError as error:
        raise EvidenceError(f"`{where}`: {error}") from error


def _describe(fault: Any) -> str:
    path = fault.json_path.removeprefix("$").removeprefix(".")
    where = f"`{path}`" if path else "the file"
    if fault.validator == "additionalProperties":
        known = fault.schema["properties"]
        name = next(key for key in fault.instance if key not in known)
        if path.endswith("effects") and name in REASONS:
            return (
                f"{where}: policy cannot change the effect of `{name}`. Remove it, or waive a single record."
            )
        return (
            f"{where} has no setting "
            f"`{name}`.{did_you_mean(name, known) or ' It takes: ' + ', '.join(known) + '.'}"
        )
    if fault.validator == "type":
        wanted = fault.validator_value
        return f"{where} must be {_SHAPES[wanted if isinstance(wanted, str) else wanted[0]]}."
    if fault.validator == "enum":
        return f"{where} is {fault.instance!r}, and must be one of: {', '.join(fault.validator_value)}."
    if fault.validator == "const":
        return f"{where} must be {fault.validator_value}. A newer file needs a newer evidence_tool."
    return f"{where}: {fault.message}. Correct it."
