"""The process: settings, CLI, lease, transports, health and the devnet."""
