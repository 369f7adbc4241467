"""The built-in tools. They use the same interface as plugins."""
