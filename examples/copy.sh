#!/bin/sh
# Make FOLDER a new git repository that holds the example NAME.
set -eu

name=$1
folder=${2:?usage: examples/copy.sh NAME FOLDER}

mkdir -p "$(dirname "$folder")"
mkdir "$folder"
cp -R "$(dirname "$0")/$name/." "$folder"
cd "$folder"
git -c init.defaultBranch=main init --quiet
git add --all -- . ':!*__pycache__*' ':!.pytest_cache'
git -c user.name=scate -c user.email=scate@example.invalid -c commit.gpgsign=false \
    commit --quiet --no-verify --message "Add $name"
