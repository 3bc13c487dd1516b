"""A chain's address book: the only source of what a symbol or a contract's name means."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge import Refusal, clean
from plugins.onchain.addresses import NATIVE, checksum, parse_address
from plugins.onchain.amounts import format_units

BOOKS = Path(__file__).with_name("books")


@dataclass(frozen=True, slots=True)
class Token:
    address: str
    symbol: str
    decimals: int
    verified: bool = False  # it is in the address book; any other chose its own symbol
    name: str = ""

    @property
    def is_native(self) -> bool:
        return self.address == NATIVE

    @property
    def is_dollar(self) -> bool:
        return self.verified and self.symbol == "USDC"

    @property
    def label(self) -> str:
        if self.verified:
            return self.symbol
        return f'"{self.symbol}" (unverified, {checksum(self.address)})'

    def show(self, units: int) -> str:
        """The exact amount, as in `12.5 USDC`."""
        return f"{format_units(units, self.decimals)} {self.label}"

    def about(self, units: int) -> str:
        """The amount cut to six digits or so, for what is only read."""
        return f"{format_units(units, self.decimals, digits=6)} {self.label}"


ETH = Token(NATIVE, "ETH", 18, verified=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Book:
    chain_id: int
    name: str
    tokens: Mapping[str, Token]  # by symbol in upper case, ETH included
    contracts: Mapping[str, str]
    default_vault: str | None = None
    explorer: str | None = None

    def contract(self, name: str) -> str:
        if name not in self.contracts:
            raise Refusal(f"That does not work on {self.name}: its address book has no {name}.")
        return self.contracts[name]

    def token_at(self, address: str) -> Token | None:
        return next((t for t in self.tokens.values() if t.address == address.lower()), None)

    def link(self, transaction: str) -> str:
        """Where to see a transaction, or its hash on a chain with no explorer."""
        return f"{self.explorer}/tx/{transaction}" if self.explorer else transaction


def read_book(path: Path) -> Book:
    """Raises a `ValueError` that names the entry at fault."""
    try:
        data = json.loads(path.read_bytes(), object_pairs_hook=_unique)
    except OSError as error:
        raise ValueError(f"names a file that cannot be read ({error.strerror})") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"names a file that is not JSON (line {error.lineno})") from None
    except UnicodeDecodeError:
        raise ValueError("names a file that is not UTF-8") from None
    data = _typed(data, dict, "the file", "an object")
    if stray := sorted(data.keys() - Book.__dataclass_fields__.keys()):
        raise ValueError(f"names a book with the unknown field {stray[0]}")
    chain_id = _typed(data.get("chain_id"), int, "chain_id", "a whole number")
    contracts = {
        name: _address(value, f"contracts.{name}")
        for name, value in _typed(data.get("contracts"), dict, "contracts", "an object").items()
    }
    if "multicall3" not in contracts:
        raise ValueError("names a book with no contracts.multicall3")
    tokens = {"ETH": ETH}
    for symbol, entry in _typed(data.get("tokens", {}), dict, "tokens", "an object").items():
        where = f"tokens.{symbol}"
        entry = _typed(entry, dict, where, "an object with an address and decimals")
        decimals = _typed(entry.get("decimals"), int, f"{where}.decimals", "a whole number")
        if not 0 <= decimals <= 77:
            raise ValueError(f"names a book in which {where}.decimals is not from 0 to 77")
        if symbol.split() != [symbol] or not (symbol.isascii() and symbol.isprintable()):
            raise ValueError(f"names a book in which the symbol {symbol!a} is not one ASCII word")
        if symbol.upper() in tokens:
            raise ValueError(f"names a book in which {where} is a symbol already taken")
        address = _address(entry.get("address"), f"{where}.address")
        tokens[symbol.upper()] = Token(address, symbol, decimals, verified=True)
    if "weth" in contracts:
        tokens.setdefault("WETH", Token(contracts["weth"], "WETH", 18, verified=True))
    vault = data.get("default_vault")
    return Book(
        chain_id=chain_id,
        name=clean(_typed(data.get("name") or f"chain {chain_id}", str, "name", "text")),
        tokens=tokens,
        contracts=contracts,
        default_vault=_address(vault, "default_vault") if vault else None,
        explorer=_typed(data.get("explorer") or "", str, "explorer", "a URL").rstrip("/") or None,
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise ValueError(f"names a book that has {twice} twice")
    return dict(pairs)


def _typed(value: Any, kind: type, where: str, expected: str) -> Any:
    if type(value) is not kind:
        raise ValueError(f"names a book in which {where} is not {expected}")
    return value


def _address(value: Any, where: str) -> str:
    try:
        return parse_address(str(value).strip())
    except ValueError as error:
        raise ValueError(f"names a book in which {where} is wrong. {error}") from None
