"""The wallets that vaultline signs for: one for each vault, and the keeper's."""

import secrets
from dataclasses import dataclass

from bridge import Context, Host, Outage, Refusal, Secrets, SettingError, VaultlineError
from plugins.onchain.custody.settings import KeeperKeySettings
from plugins.onchain.signers import KeySigner, LocalSigner, Privy, PrivySigner, SignerError
from plugins.onchain.vaults import Vault

KEEPER = "keeper"


@dataclass(frozen=True, slots=True)
class Wallet:
    address: str
    signer: str  # `privy:WALLET_ID`, `sealed:SECRET_NAME` or `keeper`


async def find_wallet(host: Host, vault: Vault) -> Wallet | None:
    """The vault's agent wallet, if it has one yet."""
    if address := await host.db.value(
        "select address from vaultline.vault_wallets where vault = :vault", vault=vault.address
    ):
        return Wallet(address, f"sealed:wallet:{vault.address}")
    row = await host.db.row(
        """select agent_wallet_address as address, agent_wallet_id as id
           from public.creator_agent_wallets where coin_address = :coin""",
        coin=vault.coin,
    )
    return Wallet(row.address.strip().lower(), f"privy:{row.id.strip()}") if row else None


async def vault_wallet(context: Context, vault: Vault) -> Wallet:
    """The vault's agent wallet. The first use makes it: at Privy if it is set up, else here."""
    host = context.host
    while not (wallet := await find_wallet(host, vault)):
        try:
            privy = host.use(Privy)
            if privy.configured and privy.settings.privy_wallet_owner_id:
                await _create_at_privy(host, vault)
            else:
                await _create_sealed(host, vault)
        except (SignerError, SettingError) as error:
            raise Refusal(f"I cannot make this vault's agent wallet: {error}.") from None
    return wallet


async def _create_at_privy(host: Host, vault: Vault) -> None:
    made = await host.use(Privy).create_wallet(f"creator-agent:{vault.coin}")  # as 4626 keys it
    await host.db.rows(
        """insert into public.creator_agent_wallets
               (coin_address, agent_wallet_id, agent_wallet_address)
           values (:coin, :id, :address) on conflict do nothing""",
        coin=vault.coin,
        id=made.wallet_id,
        address=made.address,
    )


async def _create_sealed(host: Host, vault: Vault) -> None:
    sealed, name = host.use(Secrets), f"wallet:{vault.address}"
    # Of two processes that race, both read back the key that was stored first.
    await sealed.put(name, "0x" + secrets.token_hex(32), replace=False)
    await host.db.rows(
        "insert into vaultline.vault_wallets values (:vault, :address) on conflict do nothing",
        vault=vault.address,
        address=LocalSigner(await sealed.get(name) or "").address,
    )


def keeper_wallet(host: Host) -> Wallet:
    return Wallet(_keeper(host).address, KEEPER)


def _keeper(host: Host) -> LocalSigner:
    if not (key := host.settings(KeeperKeySettings).keepr_private_key):
        raise Refusal("The keeper has no key. The operator gives it one with KEEPR_PRIVATE_KEY.")
    return LocalSigner(key.get_secret_value())


async def signer_of(host: Host, wallet: Wallet) -> KeySigner:
    """Raises `Refusal` if this process cannot sign for the wallet."""
    kind, _, name = wallet.signer.partition(":")
    signer: KeySigner
    if kind == "privy":
        if missing := host.use(Privy).settings.missing():
            raise Refusal(f"This wallet is at Privy. The operator must set {', '.join(missing)}.")
        return PrivySigner(host.use(Privy), name, wallet.address)
    if kind == KEEPER:
        if host.settings(KeeperKeySettings).dry:
            raise Refusal("The keeper is in a dry run, so it signs nothing.")
        signer = _keeper(host)
    else:
        try:
            key = await host.use(Secrets).get(name)
        except Outage:
            raise
        except VaultlineError as error:
            raise Refusal(f"I cannot open this wallet's key: {error}.") from None
        if not key:
            raise Refusal("This wallet's key is missing from my database.")
        signer = LocalSigner(key)
    if signer.address != wallet.address:
        raise Refusal("The key that I hold now is not this wallet's.")
    return signer
