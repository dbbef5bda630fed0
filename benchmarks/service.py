"""The gate over HTTP beside /healthz, and while `generate` writes. Run: python -m benchmarks.service"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import click

from benchmarks.gate import ASSETS, DAY, fill
from benchmarks.measure import EVIDENCE_TOOL, in_a_process, within
from evidence_tool import Workspace
from evidence_tool.service.tokens import create_token
from tests.support.artifacts import START, Artifacts
from tests.support.service import serve_command

CLIENTS = 32


class Load:
    """Clients that each keep a connection, and ask again as soon as they have an answer."""

    def __init__(self, url, token, days):
        self._port, self._token, self._days = int(url.rpartition(":")[2]), token, days
        self._random, self.faults = random.Random(1), Counter()
        self.expected = None  # whether DAY must be usable. None while a `generate` may be changing that
        self.runs = self.checked = 0

    async def health(self, get):
        await get("/healthz")

    async def any_record(self, get):
        """No question is likely to be asked twice."""
        asset, day = self._random.randrange(ASSETS), DAY - timedelta(self._random.randrange(self._days))
        await get(f"/v1/gate?asset=orders_{asset}&partition={day}")

    async def changing_record(self, get):
        expected, runs = self.expected, self.runs
        answers = await get(f"/v1/gate?asset=orders_{self._random.randrange(ASSETS)}&partition={DAY}")
        if answers and expected is not None and runs == self.runs:
            self.checked += 1
            self.faults["outdated"] += answers[0]["usable"] != expected

    async def run(self, ask, until):
        """Gives how many requests were answered before `until` was done."""
        until = asyncio.ensure_future(until)
        return sum(await asyncio.gather(*(self._client(ask, until) for _ in range(CLIENTS))))

    async def _client(self, ask, until):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)

        async def get(path):
            writer.write(
                f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {self._token}\r\n\r\n".encode()
            )
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            if head.startswith(b"HTTP/1.1 200"):
                return json.loads(body)
            self.faults["errors"] += 1
            return None

        answered = 0
        while not until.done():
            await ask(get)
            answered += 1
        writer.close()
        until.result()
        return answered


def nights(folder, count):
    """Runs for DAY in which the root of all the assets fails and passes in turn."""
    project = Artifacts(folder / "reruns")
    for number in range(ASSETS):
        project.daily(f"orders_{number}", [f"orders_{number - 1}"] if number else [], tests=["row_count"])
    for night in range(count):
        passes = night % 2 == 1
        statuses = {} if passes else {"orders_0:row_count": "fail"}
        yield project.build(statuses, partition=str(DAY), at=START + timedelta(hours=night + 2)), passes


async def generate_each(load, folder, runs):
    for target, passes in runs:
        load.expected, load.runs = None, load.runs + 1
        command = (*EVIDENCE_TOOL, "generate", "--project-dir", folder, "--target-dir", target)
        process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.DEVNULL)
        assert await process.wait() in (0, 1)
        load.expected = passes
        await asyncio.sleep(1.5)


def cpu_seconds(process):
    """Of a process that is still running. Needs Linux."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@click.command()
@click.option("--records", default=1_000_000, show_default=True)
@click.option("--seconds", default=2.0, show_default=True, help="Of each of the three rounds of each route.")
def main(records, seconds):
    """Exits 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_a_process(fill, folder, records // ASSETS)
        token, runs = create_token(Workspace(folder), "benchmark", "read"), list(nights(folder, 4))
        with serve_command(folder / "log", "--project-dir", folder) as (url, server):
            load = Load(url, token, records // ASSETS)
            requests, cpu, wall = Counter(), Counter(), Counter()

            def measure(label, ask, until):
                began = cpu_seconds(server), time.monotonic()
                requests[label] += asyncio.run(load.run(ask, until))
                cpu[label] += cpu_seconds(server) - began[0]
                wall[label] += time.monotonic() - began[1]

            for _ in range(3):
                measure("/healthz", load.health, asyncio.sleep(seconds))
                measure("/v1/gate", load.any_record, asyncio.sleep(seconds))
            measure(
                "/v1/gate, while generate writes", load.changing_record, generate_each(load, folder, runs)
            )
    print(f"One worker, {CLIENTS} clients, and a SQLite ledger of {records:,} records")
    rates = {label: requests[label] / cpu[label] for label in requests}
    for label, rate in rates.items():
        print(f"  {label:<44}{rate:7.0f} a CPU second, {requests[label] / wall[label]:.0f} by the clock")
    print(f"  {load.faults['errors']} errors; {load.faults['outdated']} of {load.checked:,} answers outdated")
    is_fast = within(
        "CPU time of a gate request, against /healthz", rates["/healthz"] / rates["/v1/gate"], 10
    )
    sys.exit(0 if is_fast and load.checked and not load.faults.total() else 1)


if __name__ == "__main__":
    main()
