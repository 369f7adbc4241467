# Sourced by scripts/yoker and scripts/test, which set $root to the checkout.

# set_up EXTRA: make sure that $root/.venv holds yoker with that extra. When it does, no process is started.
set_up() {
    stamp=$root/.venv/installed-$1
    if [ -x "$root/.venv/bin/python" ] && [ -f "$stamp" ] && IFS= read -r built_at <"$stamp" &&
        [ "$root" -ef "$built_at" ] &&
        ! [ "$root/requirements.lock" -nt "$stamp" ] && ! [ "$root/pyproject.toml" -nt "$stamp" ]; then
        return
    fi
    # The caller's stdin, stdout and directory belong to the command that follows.
    (CDPATH='' cd -- "$root" && run_python scripts/setup_venv.py "$1") </dev/null >&2
}

run_python() {
    for python in .venv/bin/python python3 python3.11 python3.12 python3.13 python3.14 python; do
        if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            exec "$python" -I "$@"
        fi
    done
    echo "yoker needs Python 3.11 or later, and there is none on PATH"
    exit 2
}
