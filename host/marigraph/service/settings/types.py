"""Types of value that several tables of host.toml use."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def _check_web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in url:
        raise ValueError("write it as http://host:port or https://host, with no password in it")
    return url


WebAddress = Annotated[str, AfterValidator(_check_web_address)]
