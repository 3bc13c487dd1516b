"""What an agent keeps: notes on each chat, older turns to recall, and its documents."""
