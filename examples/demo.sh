#!/bin/sh
# Supervise Pynguin, which needs no account, on a copy of examples/parcels.
set -eu

bin=$(cd "${1:?usage: examples/demo.sh BIN_DIR (the folder that holds scate and python)}" && pwd)
cd "$(dirname "$0")/.."
project=.demo/parcels

rm -rf "$project"
mkdir -p .demo
cp -R examples/parcels "$project"
git -C "$project" -c init.defaultBranch=main init --quiet
git -C "$project" add --all -- . ':!*__pycache__*' ':!.pytest_cache'
git -C "$project" -c user.name=scate -c user.email=scate@example.invalid -c commit.gpgsign=false \
    commit --quiet --no-verify --message 'Add parcels'

export SCATE_HOME="${SCATE_HOME:-$PWD/.demo/home}"
exec "$bin/scate" run src/parcels/rates.py src/parcels/shipment.py \
    --repo "$project" --python "$bin/python" --agent pynguin --config examples/demo.yaml
