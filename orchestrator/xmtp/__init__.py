"""The XMTP transport."""
