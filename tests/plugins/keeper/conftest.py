import pytest

from plugins import keeper


@pytest.fixture
async def kept(funds, chain, keepr_api):
    """A kit with `.key`, `.vault` and `.strategy`. `.again(**env)` is another process."""
    key = chain.account(1)
    vault = chain.deploy("Keeper.sol", "KeeperVault", chain.token("USDC").address, key.address)
    strategy = chain.deploy("Keeper.sol", "AuctionStrategy")
    env = {"KEEPR_PRIVATE_KEY": key.key.to_0x_hex(), "ALERT_WEBHOOK_URL": f"{keepr_api.url}/hook"}
    row = {"address": vault.address, "auction_strategy": strategy.address}

    def again(**variables):
        return funds.kit(keeper.plugin, vault=row, **env | keepr_api.env | variables)

    kit = await again()
    kit.key, kit.vault, kit.strategy, kit.again = key, vault, strategy, again
    kit.counts = lambda: (vault.functions.tends().call(), vault.functions.reports().call())
    kit.set_due = lambda idle, ago: chain.send(vault.functions.setDue(idle, ago))
    return kit
