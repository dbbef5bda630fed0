"""The ledger's URL. No message quotes it, since it may hold a password."""

import re

from sqlalchemy import URL, exc, make_url

from evidence_tool.common.errors import EvidenceError

_FORMS = "Write --ledger as postgresql://USER@HOST/DATABASE or sqlite:///FILE."
# Split as SQLAlchemy does: a password runs to the first @, and a user's name may hold one.
_PARTS = re.compile(
    r"(?P<start>postgres[\w+]*://(?:[^:/]*(?::(?P<password>[^@]*))?@)?)"
    r"(?P<hosts>[^/?]*)(?P<database>[^?]*)(?P<options>.*)",
    re.DOTALL,
)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d+))?")
_OPTION_WITH_AT = re.compile(r"(user|password|passfile|application_name|options|ssl\w+)=")
_PORT_AND_OPTIONS = re.compile(r"\d+(,[^/?]*)?(/[^?]*)?\?\w+=")


def parse_url(text: str) -> URL:
    text = text.strip()
    parts = _PARTS.fullmatch(text)
    if parts and _has_stray_at(parts):
        raise EvidenceError("The ledger's URL has an @ in its password, or after its host. Write it as %40.")
    try:
        if parts and "," in parts["hosts"]:
            url = make_url(parts["start"] + parts["database"] + parts["options"])
            url = url.update_query_dict(_host_options(parts["hosts"]))
        else:
            url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise EvidenceError(f"The ledger's URL cannot be read. {_FORMS}") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise EvidenceError(f"The ledger's URL names no PostgreSQL database or SQLite file. {_FORMS}")


def display_name(url: URL) -> str:
    """Without the password, and without the options, which can hold one."""
    hosts = {name: url.query[name] for name in ("host", "port") if name in url.query}
    return str(url.set(drivername="postgresql", query=hosts)).replace("%2C", ",")


def _has_stray_at(parts: re.Match[str]) -> bool:
    """Whether a part of a password could be read as a host, a database or an option, and so be shown."""
    password = parts["password"]
    if password is None:
        return "@" in parts["hosts"] or (":" in parts["database"] and "@" in parts["database"])
    if _PORT_AND_OPTIONS.match(password):  # as in HOST:5432/DATABASE?password=a@b
        return True
    options = [option for option in parts["options"][1:].split("&") if not _OPTION_WITH_AT.match(option)]
    return any("@" in part for part in (parts["hosts"], parts["database"], *options))


def _host_options(hosts: str) -> dict[str, str]:
    """libpq's `a:5432,b:5433`, in the form that SQLAlchemy takes."""
    found = [_HOST.fullmatch(host) for host in hosts.split(",")]
    matches = [match for match in found if match]
    if len(matches) < len(found):
        raise ValueError("a host cannot be read")
    return {
        "host": ",".join(match[1] or match[2] for match in matches),
        "port": ",".join(match[3] or "5432" for match in matches),
    }
