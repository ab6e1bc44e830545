# Copy to .github/workflows/, and set SCATE_SOURCE below. It needs no secret and no agent.
#
# A pull request's tests are a stranger's code. So this runs on `pull_request`, never on
# `pull_request_target`, with a token that can only read, and that the tests cannot find.
name: Tests of the change

on: pull_request

concurrency:
  group: scate-check-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SCATE_SOURCE: git+https://example.com/scate.git@COMMIT
    steps:
      - uses: actions/checkout@v4
        with:
          # Not the merge commit, whose lines are not those that the pull request shows.
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # the merge base must be there
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install the project and scate
        run: |
          python -m venv .venv
          .venv/bin/pip install -e . pytest
          pipx install "scate @ $SCATE_SOURCE"

      - name: Check the change
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          # The log quotes the pull request's code, which the runner must not take for commands.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          status=0
          scate measure --since "$BASE" --fail-on-broken \
            --annotations "$RUNNER_TEMP/annotations.txt" --markdown "$GITHUB_STEP_SUMMARY" \
            --html "$RUNNER_TEMP/scate/report.html" --sarif "$RUNNER_TEMP/scate/report.sarif" \
            2>&1 || status=$?
          echo "::$token::"
          if [ -f "$RUNNER_TEMP/annotations.txt" ]; then cat "$RUNNER_TEMP/annotations.txt"; fi
          exit "$status"

      - name: Keep the page and the SARIF
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: scate
          path: ${{ runner.temp }}/scate
          if-no-files-found: ignore
