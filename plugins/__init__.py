"""The built-in command families, one folder or module each."""
