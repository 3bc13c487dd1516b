"""Postgres, an XMTP node and a chain on this machine, for development and tests."""
