"""The smart wallet that 4626's web app lists for an address, where its tables are at hand."""

from sqlalchemy.exc import ProgrammingError

from bridge import Host, Unavailable
from plugins.onchain.addresses import parse_address

_PRESENT = "select to_regclass('public.profiles') is not null and to_regclass(:other) is not null"
_CANONICAL = """
    select coalesce(
        (select w.address from public.profile_wallets w
         where w.profile_id = p.id and w.is_canonical_smart_wallet limit 1),
        nullif(p.primary_smart_wallet, ''), p.csw_address)
    from public.profiles p
    where :address in (lower(p.primary_smart_wallet), lower(p.csw_address))
       or p.id in (select profile_id from public.profile_wallets where lower(address) = :address)
    order by p.id limit 1"""


async def canonical_wallet(host: Host, address: str) -> str | None:
    """None if there is none, or it is the address itself. It grants nothing."""
    if not host.has_db or not await host.db.value(_PRESENT, other="public.profile_wallets"):
        return None
    try:
        found = parse_address((await host.db.value(_CANONICAL, address=address) or "").lower())
    except ProgrammingError:
        raise Unavailable("I cannot read 4626's profile tables.") from None
    except ValueError:
        return None
    return None if found == address else found
