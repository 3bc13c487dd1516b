"""Which chain, and how to reach it."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import AliasChoices, Field, SecretStr, field_validator

from bridge import Count, Settings
from plugins.onchain.book import read_book


def urls(value: SecretStr) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,]+", value.get_secret_value())))


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class ChainSettings(Settings):
    """The chain"""

    base_rpc_url: SecretStr = SecretStr("https://mainnet.base.org")
    """The chain's RPC URL, then any fallbacks, with commas between. The default is throttled."""
    eth_rpc_url: SecretStr = Field(
        SecretStr("https://eth.llamarpc.com"),
        validation_alias=AliasChoices("eth_rpc_url", "ethereum_rpc_url"),
    )
    """The same for Ethereum, where ENS names are read."""
    address_book: Path | None = None
    """A JSON file of the tokens and contracts of a chain, to use in place of Base's."""
    rpc_timeout_ms: Count = 8_000
    """How long one RPC may take to answer before the next is tried."""

    @field_validator("base_rpc_url", "eth_rpc_url")
    @classmethod
    def _check_urls(cls, value: SecretStr) -> SecretStr:
        if not urls(value) or not all(map(_is_http, urls(value))):
            raise ValueError("should be http:// or https:// URLs, with commas between")
        return value

    @field_validator("address_book")
    @classmethod
    def _check_book(cls, path: Path) -> Path:
        read_book(path)
        return path
