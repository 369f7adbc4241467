"""`yoker init`: from nothing to a model that answers."""
