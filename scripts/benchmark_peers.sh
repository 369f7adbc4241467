#!/bin/sh
# Installs the programs that scripts/benchmark.py compares yoker with, into .cache/peers (about 1 GB).
# Needs python3 and micromamba. Name peers to install only those: benchmark_peers.sh llm aichat
set -eu

peers=$(cd "$(dirname "$0")/.." && pwd)/.cache/peers
mkdir -p "$peers/bin"

conda() {
    micromamba create --yes --quiet --prefix "$peers/$1" --override-channels --channel conda-forge "$2"
}

npm_package() {
    [ -x "$peers/node/bin/node" ] || conda node nodejs=22
    PATH=$peers/node/bin:$PATH npm install --silent --ignore-scripts --prefix "$peers/$1" "$2"
    ln -sf "$peers/node/bin/node" "$peers/bin/node"
}

[ $# -gt 0 ] || set -- llm aichat pi codex
for peer; do
    echo "Installing $peer" >&2
    case $peer in
    llm)
        python3 -m venv "$peers/llm"
        "$peers/llm/bin/pip" install --quiet --compile llm==0.36
        program=$peers/llm/bin/llm
        ;;
    aichat)
        conda aichat aichat=0.30
        program=$peers/aichat/bin/aichat
        ;;
    pi)
        npm_package pi @earendil-works/pi-coding-agent@1.11
        program=$peers/pi/node_modules/.bin/pi
        ;;
    codex)
        npm_package codex @openai/codex@0.177
        # The native binary, so that codex does not pay for its Node launcher.
        program=$(find "$peers/codex/node_modules" -path '*/vendor/*' -type f -name codex | head -n 1)
        ;;
    *)
        echo "Unknown peer: $peer. Choose from llm, aichat, pi and codex." >&2
        exit 2
        ;;
    esac
    ln -sf "$program" "$peers/bin/$peer"
done
