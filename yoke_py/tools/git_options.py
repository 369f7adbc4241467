"""The options that the `git` tool passes on. None writes, runs a program or opens a file of its own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from yoke_py.errors import Refused, ToolError

MAX_ARGUMENTS = 200

# `name` stands alone or takes `=value`; `name=` must have a value, which may be the next word.
# A short option with `?` may have digits joined to it.
_DIFF = """
    -p -u -s -w -b -R -W -z -U? -M? -C? --patch --no-patch --unified --raw --stat --numstat --shortstat
    --dirstat --summary --compact-summary --patch-with-stat --name-only --name-status --word-diff
    --word-diff-regex= --minimal --patience --histogram --diff-algorithm= --diff-filter= --find-renames
    --find-copies --no-renames --ignore-all-space --ignore-space-change --ignore-space-at-eol
    --ignore-cr-at-eol --ignore-blank-lines --function-context --inter-hunk-context= --check --abbrev
    --full-index --no-prefix --no-color --no-ext-diff --no-textconv --stat-width= -S= -G= --pickaxe-regex
"""
_HISTORY = """
    -n= -i -E -F -P -g -m -c --cc --max-count= --skip= --since= --after= --until= --before= --author=
    --committer= --grep= --all-match --invert-grep --regexp-ignore-case --extended-regexp --fixed-strings
    --perl-regexp --oneline --pretty --format= --date= --relative-date --abbrev-commit --no-abbrev-commit
    --no-abbrev --decorate --no-decorate --graph --all --branches --tags --remotes --merges --no-merges
    --first-parent --reverse --topo-order --date-order --author-date-order --left-right --left-only
    --right-only --cherry --cherry-pick --cherry-mark --ancestry-path --full-history
    --simplify-by-decoration --parents --children --source --boundary --no-walk --walk-reflogs --no-notes
    --root --quiet
"""
_ALLOWED = {
    "status": """
        -s -b -z -u -uno -uall -unormal --short --branch --long --porcelain --untracked-files --ignored
        --show-stash --ahead-behind --no-ahead-behind --renames --no-renames
    """,
    "diff": f"{_DIFF} --cached --staged --merge-base --exit-code --quiet",
    "log": f"{_DIFF} {_HISTORY} --follow -L=",
    "show": f"{_DIFF} {_HISTORY}",
    "branch": """
        -a -r -v -l -i --all --remotes --verbose --list --show-current --contains --no-contains --merged
        --no-merged --points-at= --sort= --format= --abbrev --no-abbrev --ignore-case --no-color
    """,
    "blame": """
        -L= -w -e -s -l -t -n -f -p -b -c -M? -C? --porcelain --line-porcelain --date= --since= --abbrev
        --show-email --show-name --show-number --root --first-parent --ignore-rev=
    """,
}


class Arguments(NamedTuple):
    options: list[str]
    """Each is one word, its value joined to it, so that git cannot read them otherwise than we did."""
    words: list[str]
    paths: list[str]
    """What came after `--`."""


def parse(operation: str, args: Sequence[str]) -> Arguments:
    if len(args) > MAX_ARGUMENTS or any("\0" in each for each in args):
        raise ToolError(f"git takes at most {MAX_ARGUMENTS} arguments, with no NUL character in them.")
    allowed = set(_ALLOWED[operation].split())
    parsed, rest = Arguments([], [], []), iter(args)
    for arg in rest:
        if arg == "--":
            parsed.paths.extend(rest)
        elif not arg.startswith("-"):
            parsed.words.extend([arg] if arg else [])
        elif f"{arg}=" in allowed:
            if not (value := next(rest, "")):
                raise ToolError(f"{arg} needs a value.")
            parsed.options.append(f"{arg}={value}" if arg.startswith("--") else arg + value)
        elif _is_allowed(arg, allowed):
            parsed.options.append(arg)
        elif len(arg) > 2 and all(f"-{letter}" in allowed for letter in arg[1:]):
            parsed.options.extend(f"-{letter}" for letter in arg[1:])
        elif arg.partition("=")[0] not in ("--color", "--no-pager"):
            raise Refused(
                f"git {operation} does not take {arg!r} here: this tool only reads, and each option is an"
                " item of its own. For more, use bash (--tools code)."
            )
    return parsed


def _is_allowed(arg: str, allowed: set[str]) -> bool:
    if arg.startswith("--"):
        name = arg.partition("=")[0]
        return name in allowed or f"{name}=" in allowed
    if re.fullmatch(r"-[0-9]+", arg):
        return "-n=" in allowed
    if re.fullmatch(r"-[A-Z][0-9]*%?", arg) and f"{arg[:2]}?" in allowed:
        return True
    return f"{arg[:2]}=" in allowed or (arg in allowed and arg.isascii() and arg[1:].isalpha())
