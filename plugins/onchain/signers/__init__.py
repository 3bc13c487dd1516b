"""Who can sign for an address: a local key, a Privy wallet, or a smart wallet over either."""

from plugins.onchain.signers.base import KeySigner, Signer, SignerError
from plugins.onchain.signers.local import LocalSigner
from plugins.onchain.signers.privy import Privy, PrivySettings, PrivySigner
from plugins.onchain.signers.smart import SmartWalletSigner, smart_wallet

__all__ = [
    "KeySigner",
    "LocalSigner",
    "Privy",
    "PrivySettings",
    "PrivySigner",
    "Signer",
    "SignerError",
    "SmartWalletSigner",
    "smart_wallet",
]
