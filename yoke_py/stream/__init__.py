"""The lines of the pipe: their types, the one reader and the one writer."""
