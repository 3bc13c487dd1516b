"""The core. The names here, and `bridge.testing`, are the public API: see docs/plugins.md."""

from bridge.commands import Effect
from bridge.database import Database, Sql, Transaction
from bridge.errors import Outage, Refusal, SettingError, Unavailable, VaultlineError, describe
from bridge.host import Host
from bridge.messages import (
    Agent,
    Button,
    Chat,
    Message,
    Replies,
    Role,
    Sender,
    Text,
    TransactionReference,
    WalletCall,
    WalletRequest,
)
from bridge.parsing import Arg, Rest
from bridge.plugin import Finding, Plugin
from bridge.ports import Groups, Member, Secrets
from bridge.settings import Count, Flag, Number, Settings
from bridge.text import clean
from bridge.turn import Context, Job, Turn

__all__ = [
    "Agent",
    "Arg",
    "Button",
    "Chat",
    "Context",
    "Count",
    "Database",
    "Effect",
    "Finding",
    "Flag",
    "Groups",
    "Host",
    "Job",
    "Member",
    "Message",
    "Number",
    "Outage",
    "Plugin",
    "Refusal",
    "Replies",
    "Rest",
    "Role",
    "Secrets",
    "Sender",
    "SettingError",
    "Settings",
    "Sql",
    "Text",
    "Transaction",
    "TransactionReference",
    "Turn",
    "Unavailable",
    "VaultlineError",
    "WalletCall",
    "WalletRequest",
    "clean",
    "describe",
]
