"""The tool contract: a plain function, its markers, and what it is handed when it runs."""
