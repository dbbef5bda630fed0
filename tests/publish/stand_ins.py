"""Loopback servers that stand in for the outside systems."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

HANG_UP = object()  # as an answer: close the connection without a word


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """`answer(request)` gives None for success, a status, (status, body), or (status, body, headers)."""

    def __init__(self):
        self.requests, self.accepted = [], []
        self.answer = lambda request: None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # a client that gave up waiting
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def answer_next(self, *answers):
        """These answers in turn, and then success."""
        left = iter(answers)
        self.answer = lambda _: next(left, None)

    def stop(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        owner, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        owner.requests.append(request)
        answer = owner.answer(request) or 200
        if answer is HANG_UP:
            self.close_connection = True
            return
        status, body, headers, *_ = (*(answer if isinstance(answer, tuple) else (answer,)), {}, {})
        if status < 300:
            owner.accepted.append(request)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), "Date": self.date_time_string(), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Airflow:
    """An `answer` that behaves as test_airflow_server.py finds the real one to, with pages of two."""

    def __init__(self):
        self.assets, self.dags, self.events, self.runs = [], {}, [], []
        self.version = "3.3.2"  # or None, where a proxy hides it
        self.takes_keys = True
        self.hidden = set()  # the DAGs that the user may not read
        self.queues = {}  # for each DAG: the events that it has queued, one for each asset
        self.unstarted = {}  # for an event's place in `events`: the state of its run, which has no start date

    def dag(self, dag_id, *names, partitioned=False, paused=False):
        """A DAG that runs when each of the assets has had an event."""
        assets = [self.asset(name) for name in names]
        for asset in assets:
            asset["scheduled_dags"].append({"dag_id": dag_id})
        self.queues[dag_id] = {}
        self.dags[dag_id] = {
            "dag_id": dag_id,
            "is_paused": paused,
            "is_stale": False,
            "timetable_partitioned": partitioned,
            "asset_expression": {"all": [{"asset": {"id": asset["id"]}} for asset in assets]},
        }

    def asset(self, name):
        if not any(asset["name"] == name for asset in self.assets):
            self.assets.append(
                {"id": len(self.assets) + 1, "name": name, "uri": f"x-dbt://{name}", "scheduled_dags": []}
            )
        return next(asset for asset in self.assets if asset["name"] == name)

    def schedule(self):
        for dag_id, queue in self.queues.items():
            if len(queue) == len(self.dags[dag_id]["asset_expression"]["all"]):
                self.runs.append((dag_id, *(event["extra"]["partition_key"] for event in queue.values())))
                queue.clear()

    def __call__(self, request):
        if request.path == "/auth/token":
            known = request.json == {"username": "op", "password": "hunter2"}
            return (201, {"access_token": "jwt"}) if known else 401
        if request.headers["Authorization"] != "Bearer jwt":
            return 401
        match request.method, request.path.split("/")[3:]:
            case "GET", ["assets"]:
                return _page("assets", [self._as_listed(asset) for asset in self.assets], request)
            case "GET", ["version"] if self.version:
                return 200, {"version": self.version}
            case "GET", ["assets", "events"]:
                own = [event for event in self.events if event["asset_id"] == int(request.query["asset_id"])]
                status, page = _page("asset_events", own, request)
                unlistable = any(self.events[place] in page["asset_events"] for place in self.unstarted)
                return 500 if unlistable else (status, page)
            case "GET", ["dags", _, "dagRuns"]:
                return 200, {"total_entries": list(self.unstarted.values()).count(request.query["state"])}
            case "POST", ["assets", "events"]:
                return self._add(request.json)
            case "GET", ["dags", dag_id, "details"] if dag_id in self.dags:
                return 200, self.dags[dag_id]
            case "GET", ["dags", dag_id, "assets", "queuedEvents"]:
                return 200, {"queued_events": [{"asset_id": asset_id} for asset_id in self.queues[dag_id]]}
        return 404

    def _as_listed(self, asset):
        readable = [dag for dag in asset["scheduled_dags"] if dag["dag_id"] not in self.hidden]
        return asset | {"scheduled_dags": readable}

    def _add(self, event):
        if "partition_key" in event and not self.takes_keys:
            return 422
        self.events.append(event)
        for reference in self.assets[event["asset_id"] - 1]["scheduled_dags"]:
            dag = self.dags.get(reference["dag_id"])
            if dag and not dag["is_paused"] and dag["timetable_partitioned"] == ("partition_key" in event):
                if dag["timetable_partitioned"]:
                    self.runs.append((dag["dag_id"], event["partition_key"]))
                else:
                    self.queues[dag["dag_id"]].setdefault(event["asset_id"], event)
        return 200, event


def _page(name, items, request):
    offset, limit = int(request.query.get("offset", 0)), min(int(request.query["limit"]), 2)
    return 200, {name: items[offset : offset + limit], "total_entries": len(items)}


class Slack:
    """An `answer` that holds an incoming webhook to the limits and the escaping in Slack's documentation."""

    def __init__(self, clock):
        self.messages = []  # each as its path, and the texts that a reader sees
        self._clock, self._posted_at = clock, {}

    def titles(self):
        return [texts[0] for _, texts in self.messages]

    def __call__(self, request):
        now, last = self._clock.now(), self._posted_at.get(request.path)
        if last and (now - last).total_seconds() < 1:
            return 429, b"rate_limited", {"Retry-After": "1"}
        try:
            message = request.json
            assert request.method == "POST" and request.headers["Content-Type"] == "application/json"
            _shown(message["text"], 4000)
            assert 0 < len(message["blocks"]) <= 50
            texts = [text for block in message["blocks"] for text in _block_texts(block)]
        except (AssertionError, KeyError, ValueError):
            return 400, b"invalid_payload"
        self._posted_at[request.path] = now
        self.messages.append((request.path, texts))
        return 200, b"ok"


def _block_texts(block):
    if block["type"] == "header":
        assert block["text"]["type"] == "plain_text"
        return [_text_object(block["text"], 150)]
    fields = block.get("fields", [])
    assert block["type"] == "section" and ("text" in block or fields) and len(fields) <= 10
    own = [_text_object(block["text"], 3000)] if "text" in block else []
    return own + [_text_object(field, 2000) for field in fields]


def _text_object(text, limit):
    assert set(text) <= {"type", "text", {"plain_text": "emoji", "mrkdwn": "verbatim"}[text["type"]]}
    if text["type"] == "mrkdwn":  # without `verbatim`, Slack makes a mention of a bare @channel
        assert text["verbatim"] and text["text"].count("`") in (0, 6)
    return _shown(text["text"], limit)


def _shown(text, limit):
    """Slack would obey a bare < or >, as in <!channel>. Here that is a fault."""
    assert 0 < len(text.encode("utf-16-le")) // 2 <= limit
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
