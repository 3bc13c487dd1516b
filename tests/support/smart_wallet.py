"""Smart wallets on the devnet's chain."""

import pytest

PASSKEY = b"\x07" * 64


@pytest.fixture
def new_smart_wallet(chain):
    """`new_smart_wallet(*owners)` is a contract. An owner has `.address`, or is `PASSKEY`."""
    from orchestrator.devnet.faucet import CONTRACTS

    def deploy(*owners):
        slots = [o if o is PASSKEY else int(o.address, 16).to_bytes(32) for o in owners]
        # A new deployer gives a new address. The shared XMTP node remembers the earlier ones.
        source, sender = CONTRACTS / "SmartWallet.sol", chain.account()
        return chain.deploy(source, "SmartWallet", slots, sender=sender)

    return deploy
