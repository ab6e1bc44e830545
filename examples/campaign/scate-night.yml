# Copy to .github/workflows/. It needs the secret ANTHROPIC_API_KEY, the variable SCATE_SOURCE
# (what pip should install scate from), and the setting that lets Actions create pull requests.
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

      - name: Install the project, scate and the agent
        env:
          SCATE_SOURCE: ${{ vars.SCATE_SOURCE }}
        run: |
          python -m venv .venv
          .venv/bin/pip install -e . pytest
          pipx install "$SCATE_SOURCE"
          npm install -g @anthropic-ai/claude-code

      - name: Keep what was learned and finished
        uses: actions/cache@v4
        with:
          path: ${{ env.SCATE_HOME }}/scate.db*
          key: scate-${{ github.run_id }}
          restore-keys: scate-

      - name: Write tests
        id: scate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          scate campaign start --foreground --agent claude --budget 30 --until 5h --workers 2 \
            --json > "$RUNNER_TEMP/report.json"
          echo "branch=$(jq -r '.branch // ""' "$RUNNER_TEMP/report.json")" >> "$GITHUB_OUTPUT"
          scate report --markdown "$RUNNER_TEMP/summary.md"
          scate clean --days 0

      - name: Open a pull request
        if: steps.scate.outputs.branch != ''
        env:
          BRANCH: ${{ steps.scate.outputs.branch }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "$BRANCH"
          gh pr create --head "$BRANCH" --title "Add tests" --body-file "$RUNNER_TEMP/summary.md"
