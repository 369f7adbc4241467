"""The rules for paths: what is inside, what is hidden, what is protected from change."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from yoke_py.errors import Refused
from yoke_py.guard.policy import Policy

# Names are compared in lower case, because macOS file systems ignore case.
HIDDEN_NAMES = frozenset(
    {
        *(".env", ".envrc", ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".netrc", "_netrc", ".npmrc"),
        *(".pypirc", ".git-credentials", ".pgpass", ".my.cnf", ".vault-token", ".password-store"),
        *(".s3cfg", ".boto", ".htpasswd", ".dockercfg", ".terraformrc", "credentials.tfrc.json"),
        *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    }
)
HIDDEN_SUFFIXES = (".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx")
MAYBE_KEY_SUFFIXES = (".pem", ".key")
"""Certificates and slide decks have these too, so the content decides."""
HIDDEN_IN_HOME = (
    *(".docker/config.json", ".config/gcloud", ".config/gh", ".config/hub", ".config/op", ".config/rclone"),
    *(".config/git/credentials", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".m2/settings.xml", ".gradle/gradle.properties", ".cache/huggingface/token", ".huggingface"),
    *(".cache/huggingface/stored_tokens", ".local/share/keyrings", "Library/Keychains", ".ollama/id_ed25519"),
    *(".codex/auth.json", ".claude/.credentials.json", ".config/io.datasette.llm/keys.json"),
    *(".bash_history", ".zsh_history", ".mozilla", ".config/google-chrome", ".config/chromium"),
)
PROTECTED_NAMES = frozenset({"yoker.toml", ".yoker"})
TEMPLATES = (".example", ".sample", ".template")


def within(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip("/") + "/")


def within_any(path: str, roots: Iterable[str]) -> bool:
    return any(within(path, root) for root in roots)


def hidden_entry(path: str) -> bool:
    """Whether the last part of this path is, by its name, a place for secrets."""
    name = path.rpartition("/")[2].lower()
    if name in HIDDEN_NAMES or name.endswith(HIDDEN_SUFFIXES):
        return True
    if name.startswith(".env."):
        return not name.endswith(TEMPLATES)
    return name.endswith(MAYBE_KEY_SUFFIXES) and _holds_private_key(path)


def hidden_places(policy: Policy) -> list[str]:
    """Paths that are hidden for where they are, not for their name. They need not exist."""
    return [*policy.own_secrets, *(f"{policy.home}/{place}" for place in HIDDEN_IN_HOME)]


def hidden_part(path: str, policy: Policy) -> str | None:
    """The part of a resolved path that hides it, unless the user has named that part or what is in it."""
    places = hidden_places(policy)
    holds_home = within(policy.home, policy.workspace)
    for part in _parts(path, (policy.workspace, *policy.skill_dirs)):
        parent, _, name = part.rpartition("/")
        dotted = holds_home and parent == policy.home and name.startswith(".")
        if (dotted or part in places or hidden_entry(part)) and not _is_opened(part, path, policy.named):
            return part
    return None


def protected_part(path: str, policy: Policy) -> str | None:
    for part in _parts(path, (policy.workspace,)):
        name = part.rpartition("/")[2].lower()
        ours = part in policy.own_files or name in PROTECTED_NAMES or name == ".git"
        if ours and not _is_opened(part, path, policy.allow_write):
            return part
    return hidden_part(path, replace(policy, allow_read=()))


def check_path(given: str, policy: Policy, *, write: bool = False) -> str:
    """The resolved path, which is the one to open. Raises Refused."""
    if "\0" in given:
        raise Refused("a path cannot hold a NUL character")
    spelled = os.path.join(policy.workspace, os.path.expanduser(given))
    path = os.path.realpath(spelled)
    # At a loop, `realpath` leaves the rest unresolved: `loop/../link` comes back as `link`.
    if os.path.realpath(path) != path:
        raise Refused(f"{given} goes through a loop of symlinks.")
    flag = "--allow-write" if write else "--allow-read"
    opened = policy.allow_write if write else policy.named + policy.skill_dirs
    if not within_any(path, (policy.workspace, *opened)):
        raise Refused(
            f"{given} is outside the working directory, {policy.workspace}. Use a path relative to it,"
            f" such as '.'; only the user can widen it, with {flag} PATH."
        )
    # A `.env` that is a symlink hides what it leads to.
    for form in {path, os.path.normpath(spelled)}:
        if form != path and _is_opened(path, path, opened):
            continue
        if part := hidden_part(form, policy):
            raise Refused(
                f"{given} is hidden, as it may hold secrets; {flag} {shown(part, policy)} opens it."
            )
        if write and (part := protected_part(form, policy)):
            raise Refused(f"{given} is protected from change; {flag} {shown(part, policy)} allows it.")
        if part := _git_part(form, policy):
            raise Refused(f"{given} is inside .git: use the git tool, or {flag} {shown(part, policy)}.")
    return path


def shown(path: str, policy: Policy) -> str:
    """A path as the model should spell it: relative, when it is inside the workspace."""
    if within(path, policy.workspace):
        return path[len(policy.workspace) :].lstrip("/") or "."
    return path


def _git_part(path: str, policy: Policy) -> str | None:
    for part in _parts(path, (policy.workspace,)):
        if part.lower().endswith("/.git") and not _is_opened(part, path, policy.named):
            return part
    return None


def _parts(path: str, roots: Iterable[str]) -> list[str]:
    """The path and its ancestors, outermost first, down from the root that holds it."""
    start = max((len(root.rstrip("/")) for root in roots if within(path, root)), default=0)
    ends = [index for index in range(start + 1, len(path)) if path[index] == "/"]
    return [path[:end] for end in [*ends, len(path)] if end > start]


def _is_opened(part: str, path: str, named: Iterable[str]) -> bool:
    """Whether the user has named something that lies in `part` and holds `path`."""
    return any(within(each, part) and within(path, each) for each in named)


def _holds_private_key(path: str) -> bool:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            head = file.read(2**16) or b""
    except OSError:
        return False
    return b"PRIVATE KEY" in head or (path.endswith(".key") and not head.startswith((b"PK", b"-----BEGIN")))
