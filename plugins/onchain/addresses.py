"""Addresses: lower case in code and storage, checksummed in full when shown."""

import re
from dataclasses import dataclass
from typing import Self

from bridge import Refusal, Turn
from plugins.onchain.abi import keccak

ZERO = "0x" + "00" * 20
NATIVE = "0x" + "ee" * 20  # stands for ETH where a token's address would go


def checksum(address: str) -> str:
    digits = address[2:].lower()
    hashed = keccak(digits.encode()).hex()
    return "0x" + "".join(d.upper() if h > "7" else d for d, h in zip(digits, hashed, strict=False))


def parse_address(text: str) -> str:
    """The address in lower case, or a `ValueError` that says what is wrong with it."""
    if not re.fullmatch(r"0[xX][0-9a-fA-F]*", text):
        raise ValueError("That is not an address. One is 0x and 40 hex digits.")
    digits = text[2:]
    if len(digits) != 40:
        raise ValueError(f"An address has 40 hex digits after 0x, and that has {len(digits)}.")
    if digits not in (digits.lower(), digits.upper(), checksum(text)[2:]):
        raise ValueError("That address fails its checksum, so it may be mistyped. Copy it again.")
    if not int(digits, 16):
        raise ValueError("That is the zero address, which belongs to nobody.")
    return text.lower()


class Address(str):
    """A command's argument that must be an address. It is in lower case."""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(parse_address(text))


@dataclass(frozen=True, slots=True)
class Who:
    """A command's argument that is an address, an ENS name or a Basename. See `Names.find`."""

    address: str | None = None
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if re.fullmatch(r"[^.\s/:@]+(\.[^.\s/:@]+)+", name := text.removeprefix("@")):
            return cls(name=name)
        if text[:2].lower() == "0x":
            return cls(address=parse_address(text))
        raise ValueError("That is not an address, an ENS name or a Basename.")


def sender_wallet(turn: Turn) -> str:
    if not turn.sender.address:
        raise Refusal("I do not know your wallet here. Send /link to prove one.")
    return turn.sender.address
