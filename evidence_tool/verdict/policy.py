"""The `policy` rules of evidence.yml, and what they come to for one asset."""

from collections.abc import Sequence
from datetime import timedelta
from fnmatch import fnmatchcase

from msgspec import Struct

from evidence_tool.artifacts.model import Asset
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Effect


class Match(Struct, frozen=True, omit_defaults=True):
    """Every field that is given must match, by any one of its values."""

    tag: tuple[str, ...] = ()
    path: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    resource_type: tuple[str, ...] = ()

    def holds(self, asset: Asset) -> bool:
        return (
            (not self.resource_type or asset.kind in self.resource_type)
            and _any_fits(self.tag, asset.tags)
            and _any_fits(self.name, (asset.id, asset.name, _unversioned(asset)))
            and (not self.path or any(_under(asset.path, folder) for folder in self.path))
        )


class ProfilePolicy(Struct, frozen=True, omit_defaults=True):
    lookback: int = 7  # how many partitions before the run's are profiled again
    exclude: tuple[str, ...] = ()  # columns
    except_dates: tuple[str, ...] = ()  # keys or ranges that learned ranges neither judge nor learn from


class Rule(Struct, frozen=True, omit_defaults=True):
    match: Match = Match()
    require_checks: tuple[str, ...] = ()
    require_dependencies: tuple[str, ...] = ()
    effects: dict[str, Effect] = {}
    partitioned: bool | None = None
    namespace: str | None = None
    ttl: timedelta | None = None
    partition_column: str | None = None
    profile: bool | ProfilePolicy | None = None
    promote_to: str | None = None
    withdraw: bool | None = None


class AssetPolicy(Struct, omit_defaults=True, gc=False):
    """What policy asks of one asset."""

    partitioned: bool = True
    namespace: str | None = None
    ttl: timedelta | None = None
    required_checks: tuple[str, ...] = ()
    required_dependencies: tuple[str, ...] = ()
    effects: dict[str, Effect] = {}
    partition_column: str | None = None  # for an asset that dbt gives none
    profile: ProfilePolicy | None = None
    promote_to: str | None = None  # a schema
    withdraw: bool = False

    def effect(self, code: str) -> Effect:
        reason = REASONS[code]
        return self.effects.get(code, reason.effect) if reason.adjustable else reason.effect

    def blocks(self, code: str) -> bool:
        return self.effect(code) in ("block", "fail")


def policy_for(asset: Asset, rules: Sequence[Rule]) -> AssetPolicy:
    """Requirements add up. For any other setting, the last rule that matches wins."""
    policy = AssetPolicy(asset.partitioned, asset.namespace)
    for rule in rules:
        if rule.match.holds(asset):
            policy.required_checks += rule.require_checks
            policy.required_dependencies += rule.require_dependencies
            policy.effects |= rule.effects
            policy.namespace = rule.namespace or policy.namespace
            policy.ttl = policy.ttl if rule.ttl is None else rule.ttl
            policy.partition_column = rule.partition_column or policy.partition_column
            if isinstance(rule.profile, ProfilePolicy):
                policy.profile = rule.profile
            elif rule.profile is not None:
                policy.profile = (policy.profile or ProfilePolicy()) if rule.profile else None
            if rule.promote_to is not None:
                policy.promote_to = rule.promote_to or None
            policy.withdraw = policy.withdraw if rule.withdraw is None else rule.withdraw
            if rule.partitioned is not None and asset.kind != "seed":
                policy.partitioned = rule.partitioned
    if policy.promote_to and policy.profile is None:
        policy.profile = ProfilePolicy()
    return policy


def _any_fits(patterns: tuple[str, ...], values: tuple[str, ...]) -> bool:
    return not patterns or any(
        fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns for value in values
    )


def _unversioned(asset: Asset) -> str:
    return asset.name.partition(".v")[0] if asset.kind == "model" else asset.name


def _under(path: str, folder: str) -> bool:
    folder = folder.replace("\\", "/").removeprefix("./").rstrip("/")
    return _any_fits((folder, f"{folder}/*"), (path,))
