"""Whether anything stands between a confirmed transfer and the chain."""

from bridge import Finding, Host, Refusal
from plugins.onchain.addresses import checksum
from plugins.onchain.custody import freeze, transfers
from plugins.onchain.custody.driver import SIGN_SECONDS
from plugins.onchain.custody.wallets import find_wallet, signer_of
from plugins.onchain.vaults import all_vaults

_SUBJECT = "agent funds"


async def check_transfers(host: Host) -> list[Finding]:
    if not host.has_db or not await host.db.value("select to_regclass('vaultline.transfers')"):
        return []
    findings = []
    if await freeze.is_frozen(host.db):
        fix = "When it is safe, run `vaultline tx unfreeze`."
        findings.append(Finding("warning", _SUBJECT, "All signing is frozen.", fix))
    for stuck in await transfers.select(
        host.db,
        "state in ('signed', 'broadcast') and confirmed_at < now() - make_interval(secs => :age)",
        age=SIGN_SECONDS,
    ):
        wallet = checksum(stuck.wallet.address)
        message = f"Transfer #{stuck.number} has held {wallet} for {stuck.age // 60:.0f} minutes."
        fix = (
            "Check the wallet's ETH and TRANSFER_MAX_FEE_ETH, "
            f"or run `vaultline tx cancel {stuck.number}`."
        )
        findings.append(Finding("warning", "TRANSFER_MAX_FEE_ETH", message, fix))
    for vault in await all_vaults(host):
        if found := await find_wallet(host, vault):
            try:
                await signer_of(host, found)
            except Refusal as refusal:
                at_privy = found.signer.startswith("privy:")
                variable = "PRIVY_APP_ID" if at_privy else "SECRETS_ENCRYPTION_KEY"
                message = f"Vault {checksum(vault.address)} cannot spend. {refusal}"
                findings.append(Finding("warning", variable, message))
    return findings
