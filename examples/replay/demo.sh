#!/bin/sh
# Replay a model's session on a copy of examples/lending, in ./.demo/replay.
# With two mailboxes, record one instead.
set -eu

bin=$(cd "${1:?usage: examples/replay/demo.sh BIN_DIR [MAILBOX QUESTION_BOX]}" && pwd)
here=$(cd "$(dirname "$0")" && pwd)
demo=.demo/replay

if [ $# -gt 1 ]; then
    agent=replay:Recorder
    export MAILBOX="$2" QUESTION_BOX="${3:?give a second mailbox, for the questions}"
    export PYTHONPATH="$here:$here/../../benchmarks"
else
    agent=replay:Replay
    export PYTHONPATH="$here"
    cat <<END
This is scate on a copy of examples/lending, in which we planted one bug.
The agent is a REPLAY of a strong model's recorded session, so nothing is called or paid.
All that scate does is live: it measures, chooses each instruction, judges the tests and tries
the fix. The costs are assumed, from the recorded time at \$12 an hour.

END
fi

# The policy learns from its store, so only a new one and the same settings give the same choices.
rm -rf "$demo"
unset SCATE_MODEL SCATE_LADDER SCATE_POLICY SCATE_BUDGET SCATE_MAX_TURNS
"$here/../copy.sh" lending "$demo/lending"
scate=$demo/scate
ln -s "$bin" "$demo/bin"
cat >"$scate" <<'END'
#!/bin/sh
# scate in the demo's project, with the demo's store.
demo=$(cd "$(dirname "$0")" && pwd)
cd "$demo/lending" && SCATE_HOME="$demo/home" exec "$demo/bin/scate" "$@"
END
chmod +x "$scate"

export SCATE_HOME="$PWD/$demo/home"
"$bin/scate" run --repo "$demo/lending" --python "$bin/python" --agent "$agent" \
    --config "$here/scate.yaml"

first='import json, sys; print(json.load(sys.stdin)["bugs"][0]["id"])'
bug=$("$scate" bugs --json | "$bin/python" -c "$first")
branch=$(git -C "$demo/lending" branch --list 'scate/*' --format '%(refname:short)')
printf '$ scate bugs show %s\n' "$bug"
"$bin/scate" bugs show "$bug" --repo "$demo/lending"
echo
"$bin/scate" report --repo "$demo/lending" --html "$demo/report.html"

cat <<END

The agent was a replay, and the bug was planted. The measuring and checking were live.
Open this page for each turn's instruction and reason, and what became of every test:
  $PWD/$demo/report.html
Then take the tests and the fix:
  git -C $demo/lending merge $branch
  $scate bugs fix $bug
  git -C $demo/lending diff
Where a command above or on the page says \`scate\`, type $PWD/$scate
END
