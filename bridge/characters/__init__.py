"""Characters: each agent's own voice, plugins and models."""
