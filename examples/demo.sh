#!/bin/sh
# Supervise Pynguin, which needs no account, on a copy of examples/parcels.
set -eu

bin=$(cd "${1:?usage: examples/demo.sh BIN_DIR (the folder that holds scate and python)}" && pwd)
cd "$(dirname "$0")/.."
project=.demo/parcels

rm -rf "$project"
examples/copy.sh parcels "$project"

export SCATE_HOME="${SCATE_HOME:-$PWD/.demo/home}"
exec "$bin/scate" run src/parcels/rates.py src/parcels/shipment.py \
    --repo "$project" --python "$bin/python" --agent pynguin --config examples/demo.yaml
