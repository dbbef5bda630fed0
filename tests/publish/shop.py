"""A project of one model, and the steps that put its evidence in a ledger."""

from evidence_tool.datasets import producers
from evidence_tool.publish.publishing import publish
from evidence_tool.runs.generate import generate
from tests.support.fixtures import configure

DAY, NEXT, THIRD = "2026-04-15", "2026-04-16", "2026-04-17"
SECRET = "a signing secret"


class Shop:
    def __init__(self, workspace, artifacts):
        self.workspace, self.artifacts, self.clock = workspace, artifacts, workspace.clock
        artifacts.model("orders", tests=["unique", "row_count"])

    def build(self, partition=DAY, statuses=()):
        return generate(self.workspace, [self.artifacts.build(statuses, partition=partition)])

    def fail(self, partition=DAY):
        return self.build(partition, {"orders:row_count": "fail"})

    def produce(self, name, partition=DAY):
        """An unverified report."""
        self.clock.advance(seconds=1)
        with producers.producing(self.workspace, name, partition):
            pass

    def target(self, type, url, **settings):
        configure(self.workspace, publish={"it": {"type": type, "url": url, **settings}})

    def publish(self, **options):
        (outcome,) = publish(self.workspace, "it", **options)
        return outcome


def webhook(server, **settings):
    return {"type": "webhook", "url": server.url, "secret_env": "HOOK_SECRET", **settings}


def told(server):
    """What a webhook has accepted."""
    return [(request.json["type"], request.json["data"]["partition_key"]) for request in server.accepted]
