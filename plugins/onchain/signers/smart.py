"""A Coinbase Smart Wallet, signed for by one of its owners and verified by ERC-1271."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from bridge import Host
from bridge.http import Http, Source, SourceFailed
from plugins.onchain.signers.base import KeySigner, SignerError, keccak, text_hash
from plugins.onchain.signers.privy import Privy

_MOST_OWNERS = 512
_AT_ONCE = 8
_VALID = bytes.fromhex("1626ba7e")


def _word(number: int) -> bytes:
    return number.to_bytes(32)


def _bytes(data: bytes) -> bytes:
    return _word(len(data)) + data + bytes(-len(data) % 32)


def replay_safe_hash(wallet: str, chain_id: int, digest: bytes) -> bytes:
    """Computed here: an owner that signed whatever hash an RPC returned could be robbed by it."""
    domain = keccak(
        keccak(
            b"EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
        )
        + keccak(b"Coinbase Smart Wallet")
        + keccak(b"1")
        + _word(chain_id)
        + _word(int(wallet, 16))
    )
    message = keccak(keccak(b"CoinbaseSmartWalletMessage(bytes32 hash)") + digest)
    return keccak(b"\x19\x01" + domain + message)


def wrap(owner_index: int, signature: bytes) -> bytes:
    """The ABI encoding of one tuple, (uint256 ownerIndex, bytes signatureData)."""
    return _word(32) + _word(owner_index) + _word(64) + _bytes(signature)


class SmartWalletSigner:
    """`owner` is a signer, or fetches one on first use. `owner_index` is a hint, and is checked."""

    def __init__(
        self,
        host: Host,
        address: str,
        owner: KeySigner | Callable[[], Awaitable[KeySigner]],
        chain_id: int,
        owner_index: int | None = None,
    ) -> None:
        if not re.fullmatch(r"0x[0-9a-fA-F]{40}", address):
            raise SignerError("a smart wallet's address is 0x and 40 hex digits")
        self.address = address.lower()
        self.chain_id: int | None = chain_id
        self._host, self._owner, self._chain_id, self._hint = host, owner, chain_id, owner_index

    async def sign_text(self, text: str) -> bytes:
        owner, index = await self.find_owner()
        digest = text_hash(text)
        safe = replay_safe_hash(self.address, self._chain_id, digest)
        signature = wrap(index, await owner.sign_hash(safe))
        asked = digest + _word(64) + _bytes(signature)
        if (await self._read("isValidSignature(bytes32,bytes)", asked))[:4] != _VALID:
            raise SignerError(
                f"{self.address} refuses its owner's signature",
                fix="Only Coinbase Smart Wallets, versions 1 and 1.1, are supported.",
            )
        return signature

    async def find_owner(self) -> tuple[KeySigner, int]:
        """The owner, and its present slot in the wallet. Slots of removed owners stay empty."""
        if callable(self._owner):
            self._owner = await self._owner()
        owner = self._owner
        await self._check_chain()
        if self._hint is not None and await self._holds(self._hint, owner):
            return owner, self._hint
        if len(count := await self._read("nextOwnerIndex()")) != 32:
            raise SignerError(
                f"no Coinbase Smart Wallet is deployed at {self.address} on chain {self._chain_id}",
                variable="XMTP_AGENT_CSW_ADDRESS",
                fix="Check the address. A new wallet is deployed by its first transaction.",
            )
        slots = range(min(int.from_bytes(count), _MOST_OWNERS))
        for start in slots[::_AT_ONCE]:
            held = await asyncio.gather(*(self._holds(i, owner) for i in slots[start:][:_AT_ONCE]))
            if any(held):
                self._hint = start + held.index(True)
                return owner, self._hint
        among = f"the first {_MOST_OWNERS}" if int.from_bytes(count) > _MOST_OWNERS else "the"
        raise SignerError(
            f"the signing wallet {owner.address} is not among {among} owners of {self.address}",
            fix=f"Have an owner call addOwnerAddress({owner.address}) on the smart wallet.",
        )

    async def _holds(self, index: int, owner: KeySigner) -> bool:
        slot = await self._read("ownerAtIndex(uint256)", _word(index))
        return slot[32:] == _bytes(_word(int(owner.address, 16)))

    async def _check_chain(self) -> None:
        if (found := int(await self._rpc("eth_chainId"), 16)) != self._chain_id:
            raise SignerError(
                f"the smart wallet is set to chain {self._chain_id}, but BASE_RPC_URL is chain "
                f"{found}",
                variable="XMTP_AGENT_CSW_CHAIN_ID",
                fix="Make XMTP_AGENT_CSW_CHAIN_ID and BASE_RPC_URL name the wallet's chain.",
            )

    async def _read(self, function: str, arguments: bytes = b"") -> bytes:
        """Empty if the call reverts, or if there is no contract."""
        data = "0x" + (keccak(function.encode())[:4] + arguments).hex()
        result = await self._rpc("eth_call", {"to": self.address, "data": data}, "latest")
        return bytes.fromhex(result[2:])

    async def _rpc(self, method: str, *params: Any) -> str:
        url = self._host.env.get("BASE_RPC_URL", "").strip() or "https://mainnet.base.org"
        source = Source(name="The chain's RPC", url=url.split(",")[0], per_second=100)
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            reply = await self._host.use(Http).post(
                source, "", dict[str, Any], json=call, retry=True
            )
        except SourceFailed as failure:
            raise SignerError(str(failure), variable="BASE_RPC_URL", passing=True) from None
        if "result" not in reply and "revert" not in str(reply):
            raise SignerError("the RPC refused a call", variable="BASE_RPC_URL", passing=True)
        return str(reply.get("result", "0x"))


def smart_wallet(
    host: Host, address: str, privy_wallet_id: str, chain_id: int, owner_index: int | None = None
) -> SmartWalletSigner:
    """A smart wallet owned by a Privy wallet. It uses no network until it signs."""
    return SmartWalletSigner(
        host, address, lambda: host.use(Privy).wallet(privy_wallet_id), chain_id, owner_index
    )
