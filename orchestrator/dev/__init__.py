"""`vaultline dev`: the devnet, a worker with a demo agent, and a terminal chat with it."""
