"""The ledger's URL. No message quotes it, since it may hold a password."""

import re

from sqlalchemy import URL, exc, make_url

from evidence_tool.common.errors import EvidenceError

_FORMS = "Write --ledger as postgresql://USER@HOST/DATABASE or sqlite:///FILE."
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^@/]*@)?)([^@/?]*,[^@/?]*)([/?].*)?", re.DOTALL)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d+))?")


def parse_url(text: str) -> URL:
    text = text.strip()
    if not text.startswith("sqlite") and _has_unescaped_password(text):
        raise EvidenceError("The ledger's URL has an @ or a / in its password. Write them as %40 and %2F.")
    several = _SEVERAL_HOSTS.fullmatch(text)
    try:
        url = make_url(several[1] + (several[3] or "") if several else text)
        if several:
            url = url.update_query_dict(_host_options(several[2]))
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


def _has_unescaped_password(text: str) -> bool:
    """With a second @, a part of the password would be read as the host or the database, and shown."""
    rest = text.partition("://")[2]
    address, _, options = rest.partition("?")
    stray = any("@" in option.partition("=")[0] for option in options.split("&"))
    return address.count("@") > 1 or stray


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
