"""Deploying, funding and calling on anvil, which sends as any account without its key."""

from pathlib import Path
from typing import Any

from eth_account import Account
from eth_account.signers.local import LocalAccount
from web3 import HTTPProvider, Web3

from bridge import VaultlineError
from orchestrator.devnet import toolchain
from orchestrator.devnet.rpc import rpc

CONTRACTS = Path(__file__).with_name("contracts")
DEPLOYER = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"  # anvil's first account


class Faucet:
    """A synchronous client with anvil's powers. An account is an address or has `.address`."""

    def __init__(self, url: str) -> None:
        self.url = url
        provider = HTTPProvider(url, {"proxies": {"http": ""}}, exception_retry_configuration=None)
        self.w3 = Web3(provider)
        self.w3.middleware_onion.remove("validation")  # asks for the chain id on every call

    def rpc(self, method: str, *params: Any) -> Any:
        return rpc(self.url, method, *params)

    def account(self, eth: int = 100) -> LocalAccount:
        """A new key, holding this many whole ETH."""
        account: LocalAccount = Account.create()
        self.set_balance(account, eth * 10**18)
        return account

    def set_balance(self, account: Any, wei: int) -> None:
        self.rpc("anvil_setBalance", address_of(account), hex(wei))

    def send(self, call: Any, sender: Any = DEPLOYER, value: int = 0) -> Any:
        """Mine a contract call, or a dict with `to`, `data` and `value`. Returns the receipt."""
        fields = {"from": address_of(sender), "value": value}
        self.rpc("anvil_impersonateAccount", fields["from"])
        try:
            if isinstance(call, dict):
                fields |= {key: call[key] for key in ("data", "value") if call.get(key)}
                transaction: Any = fields | {"to": address_of(call["to"])}
                sent = self.w3.eth.send_transaction(transaction)
            else:
                sent = call.transact(fields)
        finally:
            self.rpc("anvil_stopImpersonatingAccount", fields["from"])
        receipt = self.w3.eth.wait_for_transaction_receipt(sent, 60, poll_latency=0.005)
        if not receipt["status"]:
            raise VaultlineError(f"Transaction {sent.to_0x_hex()} reverted.")
        return receipt

    def deploy(self, source: str | Path, name: str, *args: Any, sender: Any = DEPLOYER) -> Any:
        """Compile a Solidity file and deploy its contract `name`. Returns a web3 contract."""
        return self._deploy(toolchain.compiled(Path(source), name), args, sender)

    def deploy_artifact(self, path: str, *args: Any, sender: Any = DEPLOYER) -> Any:
        """Deploy a contract that an npm package ships, by its path under `node_modules`."""
        return self._deploy(toolchain.artifact(path), args, sender)

    def at(self, address: Any, abi: list[Any]) -> Any:
        return self.w3.eth.contract(address_of(address), abi=abi)

    def _deploy(self, artifact: toolchain.Artifact, args: tuple[Any, ...], sender: Any) -> Any:
        factory = self.w3.eth.contract(abi=artifact.abi, bytecode=artifact.bytecode)
        receipt = self.send(factory.constructor(*args), sender)
        return self.at(receipt["contractAddress"], artifact.abi)


def address_of(account: Any) -> Any:
    return Web3.to_checksum_address(getattr(account, "address", account))
