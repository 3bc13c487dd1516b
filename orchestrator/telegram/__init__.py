"""The Telegram transport: `vaultline telegram`."""
