"""The one policy. File tools and the sandbox read the same value."""

from msgspec import Struct


class Policy(Struct, frozen=True, kw_only=True):
    """Every path is absolute, with its symlinks resolved."""

    workspace: str
    home: str
    allow_read: tuple[str, ...] = ()
    """Named by the user: readable, and not hidden."""
    allow_write: tuple[str, ...] = ()
    """Named by the user: writable, and not protected."""
    skill_dirs: tuple[str, ...] = ()
    """Readable, with hidden files in them still hidden."""
    own_secrets: tuple[str, ...] = ()
    """Files of ours that may hold keys."""
    own_files: tuple[str, ...] = ()
    """Our configuration, our state and the session: protected from change."""
    key_variables: frozenset[str] = frozenset()
    """Variables that hold a provider's key, whatever they are called."""
    pass_env: tuple[str, ...] = ()
    sandbox: str = "auto"
    allow_net: bool = False
    allow_hosts: tuple[str, ...] = ()
    allow_domains: tuple[str, ...] = ()
    block_domains: tuple[str, ...] = ()
    url_rate: int = 60
    query_rate: int = 30
    """Both rates are calls a minute."""
    query_length: int = 500

    @property
    def named(self) -> tuple[str, ...]:
        """Every path that the user has opened, for reading or for writing."""
        return self.allow_read + self.allow_write

    def fence(self, root: str) -> "Policy":
        """For a repository's own files, which may be symlinks to anything: no flag widens this one."""
        return Policy(workspace=root, home=self.home, own_secrets=self.own_secrets)
