"""Whether the keeper can pay its fees, and reach its queue."""

from bridge import Finding, Host, Unavailable
from plugins.keeper.api import Api
from plugins.keeper.declaration import KeeperSettings, plugin
from plugins.onchain import ETH, Chain, checksum, custody
from plugins.onchain.custody.settings import KeeperKeySettings

_LOW = 10**15


@plugin.check("KEEPR_PRIVATE_KEY")
async def check_key(host: Host) -> list[Finding]:
    if not host.settings(KeeperKeySettings).keepr_private_key:
        return []
    address = custody.keeper_wallet(host).address
    try:
        balance = await host.use(Chain).balance(address)
    except Unavailable:
        return []  # the RPC's own check names the cause
    message = f"The keeper {checksum(address)} has {ETH.about(balance)} for fees."
    if balance < _LOW:
        return [Finding("warning", "KEEPR_PRIVATE_KEY", message, "Send it some ETH.")]
    return [Finding("ok", "KEEPR_PRIVATE_KEY", message)]


@plugin.check("KEEPR_API_KEY")
async def check_queue(host: Host) -> list[Finding]:
    if not host.settings(KeeperSettings).keepr_api_key:
        return []
    try:
        await host.use(Api).pending()
    except Unavailable as error:
        fix = "Check KEEPR_API_KEY and KEEPR_API_BASE_URL. Only /cre queue needs them."
        return [Finding("warning", "KEEPR_API_KEY", str(error), fix)]
    return [Finding("ok", "KEEPR_API_KEY", "4626's API takes the key.")]


@plugin.check("CCA_STRATEGY_ADDRESS", network=False)
async def check_strategy(host: Host) -> list[Finding]:
    settings = host.settings(KeeperSettings)
    if not settings.cca_strategy_address or settings.vault_address:
        return []
    message = "It is ignored, since no VAULT_ADDRESS says which vault it belongs to."
    return [Finding("warning", "CCA_STRATEGY_ADDRESS", message, "Set VAULT_ADDRESS.")]
