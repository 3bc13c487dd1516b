"""Writing a vault's rows, in the form that 4626 reads."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bridge import Sql


async def connect(
    db: Sql,
    *,
    address: str,
    chain_id: int,
    group_id: str,
    owner: str,
    agent: str | None,
    coin: str | None = None,
    admins: Sequence[str] = (),
    share_token: str | None = None,
    min_shares: int | None = None,
    auction_strategy: str | None = None,
) -> None:
    """Add a vault. Without `min_shares` it has no gate. Its shares are its own token by default."""
    address, owner = address.lower(), owner.lower()
    gate: dict[str, Any] = {"enabled": False, "mode": "none"}
    if min_shares is not None:
        gate = {"enabled": True, "mode": "shares", "thresholds": {"minShares": str(min_shares)}}
    config: dict[str, Any] = {
        "version": 1,
        "chainId": chain_id,
        "vault": {
            "vaultAddress": address,
            "creatorCoinAddress": (coin or address).lower(),
            "canonicalOwnerAddress": owner,
            "shareTokenAddress": (share_token or address).lower(),
        },
        "xmtp": {"groupId": group_id},
        "gating": gate | {"joinLocked": False, "failClosed": True},
        "roles": {"owner": owner, "admins": [admin.lower() for admin in admins]},
    }
    if auction_strategy:
        config["contracts"] = {"ccaStrategy": auction_strategy.lower()}
    await db.rows(
        """insert into public.keepr_vaults (
               vault_address, chain_id, group_id, creator_coin_address, canonical_owner_address,
               share_token_address, gating_enabled, gating_mode, min_shares,
               config_hash, config_json)
           values (:vaultAddress, :chain_id, :group_id, :creatorCoinAddress, :canonicalOwnerAddress,
                   :shareTokenAddress, :enabled, :mode, :least, :hash, cast(:json as jsonb))""",
        chain_id=chain_id,
        group_id=group_id,
        enabled=gate["enabled"],
        mode=gate["mode"],
        least=None if min_shares is None else str(min_shares),
        **config["vault"],
        **_stored(config),
    )
    await log(db, address, None, "config_upsert")
    if agent:
        await bind(db, address, agent)


async def bind(db: Sql, vault: str, agent: str) -> None:
    await db.rows(
        """insert into vaultline.vault_agents (vault, agent) values (:vault, :agent)
           on conflict (vault) do update set agent = excluded.agent""",
        vault=vault,
        agent=agent,
    )


async def log(db: Sql, vault: str, actor: str | None, event: str, **details: Any) -> None:
    await db.rows(
        """insert into public.keepr_logs (vault_address, actor_wallet, event_type, details)
           values (:vault, :actor, :event, cast(:details as jsonb))""",
        vault=vault,
        actor=actor,
        event=event,
        details=json.dumps(details),
    )


def _stored(config: Mapping[str, Any]) -> dict[str, str]:
    text = json.dumps(config, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"json": text, "hash": hashlib.sha256(text.encode()).hexdigest()}
