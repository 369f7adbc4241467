"""Runs the `git` tool's operations so that they show nothing hidden and nothing outside the workspace."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from yoke_py.errors import Refused, ToolError
from yoke_py.guard import paths
from yoke_py.guard.gate import Guard
from yoke_py.guard.policy import Policy
from yoke_py.guard.sandbox.children import Children
from yoke_py.guard.sandbox.inert_git import InertGit, glob_escaped
from yoke_py.guard.sandbox.repository import find_repository
from yoke_py.tool.output import MAX_BYTES, bounded
from yoke_py.tools.git_options import Arguments, parse

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_ENV_VARIANTS = "**/.[eE][nN][vV].*"
_EXCLUSION = re.compile(r":[!^]|:\(exclude\)")
_COMMIT_FILTERS = ("--contains", "--no-contains", "--merged", "--no-merged")


async def read(operation: str, args: Sequence[str], guard: Guard) -> str:
    policy, arguments = guard.policy, parse(operation, args)
    if not (repository := find_repository(policy.workspace, policy)):
        raise ToolError(f"{policy.workspace} is not in a git repository.")
    with closing(Children()) as children:
        git = InertGit(repository, policy, children)
        await git.open(_attributes(repository.top, policy))
        command = (
            _branch(arguments) if operation == "branch" else await _command(operation, arguments, git, guard)
        )
        reply = await git.run(operation, *command, cwd=policy.workspace, limit=8 * MAX_BYTES)
    text = reply.output.decode(errors="replace")
    if operation == "log" and _has(arguments, "-L"):
        # Line history follows renames and prints even what is marked as binary.
        for name in re.findall(r'--- "?(?:a/)?(.*?)"?\t?\n[ |/\\]*\+\+\+ ', text):
            if name != os.devnull:
                _check_stored(os.path.join(repository.top, name), guard)
    if reply.cut:
        start = bounded(guard.redact(text)).rpartition("\n")[0]
        return f"{start}\n[Cut: there is more. Narrow it with a path, -n, --skip, -L or --stat.]"
    if reply.code and not (reply.code < 128 and _has(arguments, "--exit-code", "--quiet", "--check")):
        raise ToolError(text or f"git ended with exit code {reply.code}.")
    return text or ("There are differences." if reply.code else "(no output)")


def _has(arguments: Arguments, *options: str) -> bool:
    return any(each.startswith(options) for each in arguments.options)


def _branch(arguments: Arguments) -> list[str]:
    if arguments.paths or (arguments.words and not _has(arguments, "-l", "--list", *_COMMIT_FILTERS)):
        raise Refused("git branch only lists here (--list PATTERN). To make one, use bash (--tools code).")
    if "--show-current" in arguments.options:
        return ["--show-current"]
    # These go last, since each takes the next word for its commit.
    options = sorted(arguments.options, key=lambda option: option in _COMMIT_FILTERS)
    return ["--list", *options, *arguments.words]


async def _command(operation: str, arguments: Arguments, git: InertGit, guard: Guard) -> list[str]:
    top, policy = git.repository.top, guard.policy
    revisions, names = await _revisions_and_paths(operation, arguments, git, guard)
    wanted = [name for name in names if not _EXCLUSION.match(name)]
    for name in wanted:
        _check_path(name, top, guard)
    if operation == "blame":
        if len(names) != 1 or not wanted:
            raise ToolError("git blame takes one file.")
        _check_stored(names[0], guard)
        return [*arguments.options, *revisions, "--", *names]
    # Looking into a submodule would start a git that obeys the submodule's configuration.
    options = ["--ignore-submodules=dirty", *arguments.options]
    if traced := [each for each in arguments.options if each.startswith("-L")]:
        for each in traced:
            _check_stored(each.rpartition(":")[2], guard)
        if _has(arguments, "-S", "-G", "--word-diff", "-R"):
            raise Refused("git log -L cannot be combined with -S, -G, -R or --word-diff here.")
    elif _is_outside(top, policy):
        options += [] if operation == "status" else ["--relative"]
        names += [] if wanted else ["."]
    if _has(arguments, "-S", "-G"):
        # Whether a commit matches would give away a hidden file's text, one guess at a time.
        if "--follow" in options:
            raise Refused("--follow cannot be combined with -S or -G here.")
        names += [f":(top,exclude,glob){pattern}" for pattern in _hidden_patterns(top, policy)]
    return [*options, *revisions, "--", *names]


async def _revisions_and_paths(
    operation: str, arguments: Arguments, git: InertGit, guard: Guard
) -> tuple[list[str], list[str]]:
    revisions, names = [], []
    for word in arguments.words:
        if operation != "status" and (kinds := await _kinds(word, git, guard.policy)):
            if set(kinds) != {"commit"} and word != _EMPTY_TREE:
                await _check_object(word, kinds, operation, git, guard)
            revisions.append(word)
        elif operation == "status" or _is_path(word, guard.policy):
            names.append(word)
        else:
            raise ToolError(f"{word} is no revision and no file here. Put a deleted file's path after '--'.")
    return revisions, names + arguments.paths


def _is_path(word: str, policy: Policy) -> bool:
    outside = word.startswith(("/", "../"))  # Refused later, whether or not it exists.
    patterned = bool(_EXCLUSION.match(word) or re.search(r"[*?\[]", word))
    return outside or patterned or os.path.lexists(os.path.join(policy.workspace, word))


async def _kinds(revision: str, git: InertGit, policy: Policy) -> list[str]:
    """The type of each object that a revision or range names, tags peeled."""
    parsed = await git.run("rev-parse", "--revs-only", revision, "--", cwd=policy.workspace)
    ids = re.findall(rb"^\^?([0-9a-f]{40,64})$", parsed.output, re.MULTILINE)
    if parsed.code or not ids:
        return []
    asked = b"".join(each + b"^{}\n" for each in ids)
    kinds = await git.run("cat-file", "--batch-check=%(objecttype)", stdin=asked)
    return kinds.output.decode().splitlines()


async def _check_object(word: str, kinds: list[str], operation: str, git: InertGit, guard: Guard) -> None:
    """A file or directory in git's store may be named only as COMMIT:PATH, which the policy can judge."""
    commit, colon, name = re.sub(r"^:[0-3]:", ":", word).partition(":")
    showable = kinds == ["blob"] or (kinds == ["tree"] and operation == "show")
    if not (colon and showable) or (commit and await _kinds(commit, git, guard.policy) != ["commit"]):
        raise Refused(f"{word} could be a hidden file. Name a commit, or a file as COMMIT:PATH.")
    base = guard.policy.workspace if name.startswith(("./", "../")) else git.repository.top
    _check_stored(os.path.join(base, name), guard)


def _check_path(name: str, top: str, guard: Guard) -> None:
    if name.startswith(":"):
        raise Refused(f"{name}: of git's pathspec magic, only ':!' is taken here.")
    _check_spelling(name, guard)
    # Given a path outside the repository, `git diff` compares plain files and directories.
    if not paths.within(os.path.normpath(os.path.join(guard.policy.workspace, name)), top):
        raise Refused(f"{name} is outside the repository.")


def _check_spelling(name: str, guard: Guard) -> str:
    """Git goes by a path as it is spelled, the file system by where it leads. Both must pass."""
    policy = guard.policy
    path = os.path.normpath(os.path.join(policy.workspace, name))
    guard.path(paths.shown(path, policy))
    if _is_outside(path, policy):
        raise Refused(f"{name} is outside the working directory; --allow-read PATH widens it.")
    return path


def _check_stored(name: str, guard: Guard) -> None:
    policy = guard.policy
    path = _check_spelling(name, guard)
    unjudged = path.lower().endswith(paths.MAYBE_KEY_SUFFIXES) and not os.path.isfile(path)
    if unjudged and path not in policy.named:
        raise Refused(f"{name} may be a private key; --allow-read {paths.shown(path, policy)} opens it.")


def _is_outside(path: str, policy: Policy) -> bool:
    return not paths.within_any(path, (policy.workspace, *policy.named))


def _attributes(top: str, policy: Policy) -> Iterator[str]:
    """Marks hidden files as binary, so that no patch has their text, under any option or rename."""
    if _is_outside(top, policy):
        yield from ("* -diff", f"/{_pattern(policy.workspace, top)}/** !diff")
    yield f"{_any_case('.env.')}* -diff"
    yield from (f"{_any_case('.env')}*{_any_case(suffix)} !diff" for suffix in paths.TEMPLATES)
    yield from (f"/{pattern} -diff" for pattern in _hidden_patterns(top, policy) if pattern != _ENV_VARIANTS)
    for path in policy.named:
        if paths.within(path, top) and paths.hidden_part(path, _unwidened(policy)):
            yield from (f"/{_pattern(path, top)}{below} !diff" for below in ("", "/**"))


def _hidden_patterns(top: str, policy: Policy) -> list[str]:
    suffixes = (*paths.HIDDEN_SUFFIXES, *paths.MAYBE_KEY_SUFFIXES)
    patterns = [f"**/{_any_case(name)}" for name in (*paths.HIDDEN_NAMES, *(f"*{end}" for end in suffixes))]
    patterns += [_ENV_VARIANTS]
    patterns += [_pattern(place, top) for place in paths.hidden_places(policy) if paths.within(place, top)]
    if paths.within(policy.home, policy.workspace):
        # The x is there because `relpath` drops a lone dot.
        patterns.append(_pattern(f"{policy.home}/.x", top).removesuffix("x") + "*")
    return [pattern + below for pattern in patterns for below in ("", "/**")]


def _unwidened(policy: Policy) -> Policy:
    return replace(policy, allow_read=(), allow_write=())


def _pattern(path: str, top: str) -> str:
    return glob_escaped(os.path.relpath(path, top))


def _any_case(name: str) -> str:
    return "".join(f"[{letter}{letter.upper()}]" if letter.isalpha() else letter for letter in name)
