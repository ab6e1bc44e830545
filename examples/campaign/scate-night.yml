# Copy to .github/workflows/. It needs the secret ANTHROPIC_API_KEY, the variable SCATE_SOURCE
# (the git URL of scate, as git+https://...), and the setting that lets Actions open pull requests.
name: A night of scate

on:
  schedule:
    - cron: "0 1 * * 1-5"
  workflow_dispatch:

concurrency: scate-night

permissions:
  contents: write
  pull-requests: write

jobs:
  night:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      SCATE_HOME: /home/runner/scate
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the ranking reads the history
          persist-credentials: false # the agent gets no way to push

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install the sandbox for tests
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap
          # Ubuntu 24.04 and later deny bubblewrap its namespaces.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install the project, scate and the agent
        env:
          SCATE_SOURCE: ${{ vars.SCATE_SOURCE }}
        run: |
          python -m venv .venv
          .venv/bin/pip install -e . pytest
          pipx install "scate[mcp] @ $SCATE_SOURCE"
          npm install -g @anthropic-ai/claude-code
          # From version 12, npm no longer runs the script that puts the program in place.
          node "$(npm root -g)/@anthropic-ai/claude-code/install.cjs"

      - name: Bring back what was learned and finished
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.SCATE_HOME }}/scate.db*
          key: scate-${{ github.run_id }}
          restore-keys: scate-

      - name: Write tests
        id: scate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          status=0 # a night that fails may still have delivered tests
          scate campaign start --foreground --agent claude --budget 30 --until 5h --workers 2 \
            --json > "$RUNNER_TEMP/report.json" || status=$?
          echo "branch=$(jq -r '.branch // ""' "$RUNNER_TEMP/report.json")" >> "$GITHUB_OUTPUT"
          scate report --markdown "$RUNNER_TEMP/summary.md"
          scate clean --days 0
          exit "$status"

      - name: Keep what was learned and finished
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: ${{ env.SCATE_HOME }}/scate.db*
          key: scate-${{ github.run_id }}

      - name: Open a pull request
        if: ${{ !cancelled() && steps.scate.outputs.branch != '' }}
        env:
          BRANCH: ${{ steps.scate.outputs.branch }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "$BRANCH"
          gh pr create --head "$BRANCH" --title "Add tests" --body-file "$RUNNER_TEMP/summary.md"
