"""The same words in each shell's language. With no command named, the options are those of `run`."""

import re
from shlex import quote

from yoke_py.cli.completion.words import Flag, Verb

# bash parts `--output=text` at the sign, and macOS has bash 3, which lacks compopt and mapfile.
_BASH = """_yoker() {{
    local cur=${{COMP_WORDS[COMP_CWORD]}} prev=${{COMP_WORDS[COMP_CWORD-1]}} verb=run words= flags= head=
    if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${{COMP_WORDS[COMP_CWORD-2]}}; fi
    ((COMP_CWORD > 1)) && case ${{COMP_WORDS[1]}} in {names}) verb=${{COMP_WORDS[1]}} ;; esac
    case $verb in
{verbs}
    esac
    ((COMP_CWORD == 1)) && words={first}
    [[ $cur == -* ]] && words=$flags
    case "$verb $prev" in
{values}
    esac
    [[ $cur == *,* ]] && head=${{cur%,*}},
    COMPREPLY=($(compgen -P "$head" -W "$words" -- "${{cur##*,}}"))
    [[ ${{COMPREPLY[*]}} == */ ]] && compopt -o nospace 2>/dev/null
    return 0
}}
complete -o default -F _yoker yoker"""

_ZSH = """#compdef yoker
_yoker() {{
    local verb=run
    local -a verbs=(
{described}
    )
    if ((CURRENT > 2)) && [[ $words[2] == ({names}) ]]; then
        verb=$words[2]
        shift words
        ((CURRENT--))
    elif ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
        _describe command verbs
        return
    fi
    case $verb in
{verbs}
    esac
}}
if [[ $funcstack[1] == _yoker ]]; then
    _yoker "$@"
else
    (($+functions[compdef])) || {{ autoload -Uz compinit && compinit }}
    compdef _yoker yoker
fi"""

_FISH = """function __yoker_verb
    set -l words (commandline -opc)
    contains -- "$words[2]" {names}; or set words[2] run
    test "$words[2]" = $argv[1]
end
complete -c yoker -e
{lines}"""


def bash(verbs: list[Verb]) -> str:
    cases, values = [], dict[tuple[str, ...], list[str]]()
    for verb in verbs:
        flags = " ".join(name for flag in verb.flags for name in flag.names)
        cases.append(f"        {verb.name}) flags={quote(flags)} words={quote(' '.join(verb.words))} ;;")
        for flag in verb.flags:
            if flag.takes_value:
                values.setdefault(flag.words, []).extend(quote(f"{verb.name} {each}") for each in flag.names)
    return _BASH.format(
        names="|".join(verb.name for verb in verbs),
        first=quote(" ".join(verb.name for verb in verbs)),
        verbs="\n".join(cases),
        values="\n".join(
            f"        {'|'.join(after)}) words={quote(' '.join(words))} ;;" for words, after in values.items()
        ),
    )


def zsh(verbs: list[Verb]) -> str:
    cases = []
    for verb in verbs:
        specs = [_zsh_spec(name, flag) for flag in verb.flags for name in flag.names]
        specs.append(f"*:argument:({' '.join(verb.words)})" if verb.words else "*:file:_files")
        listed = "".join(f" \\\n            {quote(spec)}" for spec in specs)
        cases.append(f"        {verb.name}) _arguments -S{listed} ;;")
    return _ZSH.format(
        names="|".join(verb.name for verb in verbs),
        described="\n".join(f"        {quote(f'{verb.name}:{verb.help}')}" for verb in verbs),
        verbs="\n".join(cases),
    )


def _zsh_spec(name: str, flag: Flag) -> str:
    text = re.sub(r"([][:\\])", r"\\\1", flag.help)
    if not flag.takes_value:
        return f"*{name}[{text}]"
    words = " ".join(flag.words)
    action = "_files" if flag.files else f"({words})" if words else " "
    if words and flag.commas:
        action = f"_sequence compadd - {words}"
    return f"*{name}{'=' if name.startswith('--') else '+'}[{text}]:value:{action}"


def fish(verbs: list[Verb]) -> str:
    first = "complete -c yoker -f -n 'test (count (commandline -opc)) = 1'"
    lines = [f"{first} -a {verb.name} -d {_fish_quoted(verb.help)}" for verb in verbs]
    for verb in verbs:
        start = f"complete -c yoker -n '__yoker_verb {verb.name}'"
        lines += [f"{start} {_fish_flag(flag)}" for flag in verb.flags]
        lines += [f"{start} -f -a {_fish_quoted(' '.join(verb.words))}"] if verb.words else []
    return _FISH.format(names=" ".join(verb.name for verb in verbs), lines="\n".join(lines))


def _fish_flag(flag: Flag) -> str:
    parts = [f"-l {name[2:]}" if name.startswith("--") else f"-s {name[1:]}" for name in flag.names]
    if flag.takes_value:
        words = " ".join(flag.words)
        words = f"(__fish_append , {words})" if words and flag.commas else words
        parts.append("-r -F" if flag.files else f"-x -a {_fish_quoted(words)}")
    return " ".join([*parts, "-d", _fish_quoted(flag.help)])


def _fish_quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


SCRIPTS = {"bash": bash, "zsh": zsh, "fish": fish}
