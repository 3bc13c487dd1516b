"""The core: messages, the plugin API and the pipeline."""

from bridge.errors import VaultlineError

__all__ = ["VaultlineError"]
