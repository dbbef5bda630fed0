"""Which asset a table's name in compiled SQL means."""

from collections import defaultdict

from evidence_tool.artifacts.code import AssetCode
from evidence_tool.lineage.tracing.queries import EPHEMERAL_PREFIX

UNDECLARED = "table"  # the kind of a table that dbt does not know


def kind_of(unique_id: str) -> str:
    return unique_id.partition(".")[0]


class TableNames:
    def __init__(self, assets: dict[str, AssetCode]) -> None:
        self._assets = assets
        self._relations = {key: tuple(map(str.lower, asset.relation)) for key, asset in assets.items()}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_relation: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for key, asset in assets.items():
            if asset.settings.materialized == "ephemeral":
                for name in {asset.name, asset.alias or asset.name}:
                    self._by_name[f"{EPHEMERAL_PREFIX}{name.lower()}"].append(key)
            elif asset.relation and kind_of(key) != "function":
                self._by_name[self._relations[key][-1]].append(key)
                self._by_relation[self._relations[key]].append(key)

    def builder_of(self, source: str) -> str | None:
        """The seed or model that writes a source's table, if this project does."""
        return next(
            (key for key in self._by_relation[self._relations[source]] if kind_of(key) != "source"), None
        )

    def find(self, parts: tuple[str, ...], reader: str) -> list[str]:
        """Several only where a name leaves out its schema, and so could mean any of them."""
        declared = (*self._assets[reader].parents, reader)
        matches = self._by_relation.get(parts) or [
            key for key in self._by_name.get(parts[-1], ()) if self._may_mean(parts, key)
        ]
        if own := [key for key in declared if key in matches]:
            return [key for key in own if key != reader] or own
        if not matches:
            # Under `--defer`, a parent is read in another schema than the one that the manifest gives.
            deferred = [key for key in declared[:-1] if key in self._by_name.get(parts[-1], ())]
            return [*deferred, f"{UNDECLARED}.{'.'.join(parts)}"]
        builders_first = sorted(matches, key=lambda key: kind_of(key) == "source")
        return list({self._relations[key]: key for key in reversed(builders_first)}.values())

    def _may_mean(self, parts: tuple[str, ...], key: str) -> bool:
        pairs = zip(reversed(parts[:-1]), reversed(self._relations[key][:-1]), strict=False)
        return all(written == actual for written, actual in pairs)
