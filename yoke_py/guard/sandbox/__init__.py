"""Commands, confined by the policy."""
