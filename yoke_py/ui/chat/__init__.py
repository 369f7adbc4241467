"""A conversation in the terminal: one turn for each prompt, on one session file."""
