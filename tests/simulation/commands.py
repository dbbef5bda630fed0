"""Every command that gives an answer, on a real ledger, beside the gate."""

import evidence_tool as tool
from evidence_tool.publish.publishing import publish
from evidence_tool.store.view import reading
from tests.lineage.models import dataset, graph_of, metric
from tests.publish.shop import webhook
from tests.support.fixtures import configure


class Commands:
    """It sets up a consumer of the assets in `needs`, a webhook, and a metric on each table."""

    def __init__(self, workspace, nodes, needs, server, **settings):
        self._workspace, self._server, self._needs = workspace, server, needs
        self._tables = [node for node in nodes if node.has_build]
        self.told = {}  # the webhook's last word on each partition
        self.served = set()  # the partitions that the consumer has run for
        consumers = {"job": {"needs": needs, "command": ["true"]}}
        configure(workspace, consumers=consumers, publish={"hook": webhook(server)}, **settings)

    def dispatch(self):
        """The partitions that the consumer was run for. The gate was open for each."""
        keys = [trigger.partition for trigger in tool.dispatch(self._workspace).triggers]
        for key in keys:
            assert all(answer.usable for answer in tool.gate(self._workspace, self._needs, key)), key
        self.served.update(keys)
        return keys

    def publish(self):
        """The partitions that the webhook has now heard of. The gate is open for each that is ready."""
        self._server.accepted.clear()
        assert all(outcome.up_to_date for outcome in publish(self._workspace))
        messages = [request.json for request in self._server.accepted]
        news = {(told["data"]["asset_key"], told["data"]["partition_key"]): told["type"] for told in messages}
        with reading(self._workspace) as view:
            for slot in (slot for slot, kind in news.items() if kind == "dataset.ready"):
                assert view.evaluator.answer(*slot).is_usable(), f"announced as ready: {slot}"
        self.told |= news
        return news

    def assert_all_agree(self, days):
        workspace, span, ids = self._workspace, f"{days[0]}..{days[-1]}", [node.id for node in self._tables]
        gate = {(answer.asset, answer.partition): answer for answer in tool.gate(workspace, ids, span)}
        verdicts = {slot: answer.verdict for slot, answer in gate.items()}
        for name, said in self._verdicts(days, span).items():
            assert {slot: said[slot] for slot in verdicts} == verdicts, name
        self._assert_backfill_agrees(gate, span)
        self.dispatch()
        for day in (
            days if any(node.kind != "dimension" and node.id in self._needs for node in self._tables) else ()
        ):
            if all(gate[asset, day].usable for asset in self._needs) and self._has_a_run(day):
                assert day in self.served, f"the consumer never ran for {day}"
        self.publish()
        self._assert_the_webhook_is_up_to_date()
        assert tool.verify(workspace).problems == []

    def _verdicts(self, days, span):
        workspace, ids = self._workspace, {node.name: node.id for node in self._tables}
        model = {
            "name": "shop",
            "datasets": [dataset(name, ["amount"], f"db.main.{name}") for name in ids],
            "metrics": [metric(f"of_{name}", f"SUM({name}.amount)") for name in ids],
        }
        report = tool.report(workspace, span)
        return {
            "explain": {
                (asset, day): tool.explain(workspace, asset, day).answer.verdict
                for asset in ids.values()
                for day in days
            },
            "dataset list": {
                (listed.dataset.id, day): listed.partitions[0].verdict
                for day in days
                for listed in tool.list_datasets(workspace, day)
            },
            "dataset show": {
                (asset, answer.partition): answer.verdict
                for asset in ids.values()
                for answer in tool.show_dataset(workspace, asset, span).partitions
            },
            "lineage trust": {
                (ids[told.metric.removeprefix("of_")], told.partition): told.verdict
                for told in tool.trust(workspace, graph_of(model).data, partition=span)
            },
            "report": {
                (row.id, day): cell.verdict if cell else "unknown"
                for row in report.assets
                for day in days
                for cell in [row.cells[report.keys.index(day) if row.partitioned else 0]]
            },
        }

    def _assert_backfill_agrees(self, gate, span):
        gaps = {(gap.asset, gap.partition) for gap in tool.backfill(self._workspace, span).gaps}
        for (asset, day), answer in gate.items():
            assert answer.usable == gaps.isdisjoint({(asset, day), (asset, "unpartitioned")}), "backfill"

    def _assert_the_webhook_is_up_to_date(self):
        """But for a rebuild that still awaits its checks, which is one event and not one for each day."""
        with reading(self._workspace) as view:
            for slot, kind in self.told.items():
                found = view.evaluator.answer(*slot)
                if found.faults or found.upstream:
                    assert kind != "dataset.ready", f"never withdrawn: {slot}"
                elif found.state in ("READY", "CONSUMED"):
                    assert kind == "dataset.ready", f"never announced again: {slot} was {kind}"

    def _has_a_run(self, day):
        with reading(self._workspace) as view:
            return any(day in view.keys_of(asset) for asset in self._needs)
