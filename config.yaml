# Every setting, with its default. docs/reference/settings.md says where they go.

# Marks a project's config.yaml as scate's.
scate: 1
# claude, gemini, codex, opencode, acp, pty, openai or pynguin. By default a CLI on PATH.
agent: null
# In place of an agent: a command that gets each instruction on standard input.
agent_cmd: null
# The agent's model. By default its own choice.
model: null
# In place of a model: several, cheapest first, each as MODEL or MODEL+EFFORT.
ladder: []
# The interpreter that runs the project's tests. Found by default.
python: null
# A git revision. Only the lines that differ from the merge base with it count.
since: null
# A file with the pull request's text, which says what that change is meant to do.
description: null
# What is paid for: tests, bugs or both.
goal: both
# bandit, linucb, rule, random, once or fixed:<arm>.
policy: bandit
# The instructions to choose from. By default every built-in arm.
# arms: [...]
# Your own words on how tests are to be written. Every instruction has them.
rules: ''
# Functions, classes and files to leave alone, such as `__repr__` or `Cart.debug_*`.
exclude: []
# A folder whose templates replace the built-in ones of the same name.
templates: null
# Dollars for the whole run.
budget: 5
# Go on when a subscription's allowance is used up and more is charged for.
allow_overage: false
# Turns for each target.
max_turns: 8
# Turns in a row without gain, after which a target is given up.
patience: 3
# The time that one turn may take.
turn_timeout: 1200
# The time that a streaming agent may stay silent.
idle_timeout: 600
# Seeds the policy's choices, the shuffles and the sample of mutants.
seed: 0
# needed delivers only the tests that add something; all delivers every sound one.
keep: needed
# Do not build on the unmerged branches of earlier runs.
afresh: false
# For each agent by name: its command, args, env and options.
agents: {}

project:
  # Folders that the code is imported from. Found by default.
  source_roots: []
  # Where new tests go. Found by default.
  test_folder: null
  # Patterns of files that the tests need although they are ignored, large or secret.
  also_copy: []
  # The checkout that an editable install points at, if it is not this one.
  installed_from: null

tests:
  # The time that one new test may take.
  timeout: 30
  # The time that the whole suite may take.
  suite_timeout: 1800
  # Past this time, each turn runs only related tests, and the whole suite runs at the end.
  slow_suite: 3
  # The heap of each process that runs tests.
  memory_mb: 4096
  # More arguments for pytest.
  pytest_args: []
  # Hold new tests to the project's own formatters, linters and type checkers.
  format: true
  # More shell commands that new tests must pass. `{files}` stands for their files.
  checks: []
  # Tools that are not applied to new tests, although the project uses them.
  skip_checks: []
  # Let new tests use private names, and patch the project's own logic.
  allow_private: false

sandbox:
  # auto uses bubblewrap where it works; required refuses to run without it; or off.
  mode: auto
  # Let tests reach more than their own loopback.
  network: false
  # Names or patterns of more variables that tests may see.
  pass_env: []

mutation:
  # The size of the seeded sample of each target's mutants. 0 turns mutation off.
  limit: 400
  # The most mutants outside that sample that tests meet before compaction drops them.
  reserve: 1000
  # The share of the mutants that the agent is never shown.
  hidden_share: 0.3
  # The share kept out of instructions, reward and compaction, for benchmarks.
  evaluation_share: 0
  # Processes that run mutants or gates. By default one a core. With 1, no runs overlap.
  workers: null

planner:
  # K: how many plans are drawn up at once. Each costs a question.
  plans: 3
  # S: the most steps in a plan. Each is a turn.
  steps: 3
  # bayesian weighs the functions that a plan reaches; published takes the model's estimates.
  scorer: bayesian
  # The weight of future reach in Q. By default 0.09 for bayesian and 0.5 for published.
  gamma: null
  # q runs the plan with the best Q; immediate the one that gains most at once; or random.
  selection: q
  # A cheaper model of the same agent, to draw up and score plans. By default the agent's.
  model: null
  # Steps in a row of which nothing is kept, after which a plan is abandoned.
  failures: 2

requirements:
  # Prompts, tickets or Markdown pages that say what the code must do.
  spec: []
  # Other targets that the specs speak of, from the project's root. They take their sentences.
  shared_with: []
  # Take requirements from the docstrings too.
  docstrings: true
  # violation asks the agent for code that breaks each; spotlight runs an open model; or none.
  judge: violation
  # The most of a run's budget that judging may spend.
  judge_share: 0.25
  # Requirements for each target. Past it, later docstrings are left out.
  limit: 300

spotlight:
  # An open model: its name on the Hugging Face hub, or a folder.
  model: Qwen/Qwen2.5-Coder-14B-Instruct
  # A test covers when surprisal changes by less than this, in nats. See `scate calibrate`.
  tau: -0.1
  # The share of attention that a spotlighted requirement is raised towards.
  share: 0.1
  # cpu, cuda, cuda:1 or mps. By default a GPU if torch finds one.
  device: null
  # By default float32 on a CPU and bfloat16 on a GPU.
  dtype: null
  # The longest question: a function's requirements and one test.
  max_tokens: 2048
  # Tests that are read for each requirement.
  max_tests: 20

campaign:
  # When the branch must be ready: a time such as 07:00, or a duration such as 8h.
  until: null
  # Agent sessions at once, each in a copy of its own.
  workers: 1
  # Patterns of the only files to work on.
  include: []
  # Patterns of files to leave alone.
  exclude: []
  # As `since`, for campaigns alone.
  since: null
  # Also work on what an earlier campaign finished.
  again: false
  # A longer module is split by class. 0 splits none.
  split_lines: 1000
  # More agents, as NAME or NAME@MODEL, for when those before them fail or reach a limit.
  fallbacks: []
  # Failed turns in a row, after which an agent is given up.
  failures: 6
  # If every agent's limit resets later than this, the campaign ends.
  longest_sleep: 43200
  # A shell command to run at the end, to notify you or open a pull request.
  on_finish: null
  # The address of a Dask scheduler, on whose workers the targets run.
  scheduler: null
  # Send the values of the agents' `env` to that cluster, and not only the names.
  send_env: false

reward:
  # What one point is worth: about one newly covered branch. Higher goes on for longer.
  worth_usd: 0.05
  # What a confirmed bug is worth, times its score from 0 to 1.
  bug_worth_usd: 2
  # The cost of an agent that reports neither money nor tokens.
  usd_per_hour: 3
  # Dollars for a million tokens, by the start of the model's name. They outrank list prices.
  prices: {}
  # Charge time for a model with no price, which is otherwise refused. So does your own rate.
  charge_time: false

retry:
  # How often in a row a turn is tried again after a rate limit or an outage.
  attempts: 4
  # The first wait. Each later one is twice as long.
  first_wait: 15
  # If a limit resets later than this, the run stops and says when.
  longest_wait: 1800

learning:
  # The share of the bandit's probability that is spread evenly over the arms on offer.
  exploration: 0.02
  # How much benefit of the doubt an arm gets before stopping. Higher stops later.
  optimism: 1
  # A logged turn counts half after this many later turns.
  half_life_turns: 150
  # A logged turn counts half after this many days.
  half_life_days: 14
  # The share of the next turn's extra gain that is credited to the turn that set it up.
  credit_discount: 0.3
  # The width of LinUCB's confidence bound.
  linucb_alpha: 0.3
  # What a dollar subtracts from LinUCB's reward.
  linucb_omega: 0.5
