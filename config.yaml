# Every setting, with its default. docs/running.md says where scate looks for them.

# Marks a project's config.yaml as scate's.
scate: 1
# claude, gemini, codex, opencode, acp, pty, openai or pynguin. By default a CLI on PATH.
agent: null
# In place of an agent: a command that gets each instruction on standard input.
agent_cmd: null
# The agent's model. By default its own choice.
model: null
# The interpreter that runs the project's tests. Found by default.
python: null
# bandit, linucb, rule, random, once or fixed:<arm>.
policy: bandit
# The instructions to choose from.
arms: [continue, target_branch, deepen_setup, add_mutants]
# A folder whose templates replace the built-in ones of the same name.
templates: null
# Dollars for the whole run.
budget: 5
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
# For each agent by name: its command, args, env and options.
agents: {}

project:
  # Folders that the code is imported from. Found by default.
  source_roots: []
  # Where new tests go. Found by default.
  test_folder: null
  # Patterns of files that the tests need although they are ignored, large or secret.
  also_copy: []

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
  # Apply the project's own formatter and linter to new tests.
  format: true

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
  # The share of the mutants that the agent is never shown.
  hidden_share: 0.3
  # The share kept out of instructions, reward and compaction, for benchmarks.
  evaluation_share: 0
  # Processes that run mutants. By default one for each core.
  workers: null

reward:
  # What one point is worth: about one newly covered branch. Higher goes on for longer.
  worth_usd: 0.05
  # The cost of an agent that reports neither money nor tokens with a known price.
  usd_per_hour: 3
  # Dollars for a million tokens, by the start of the model's name. Yours add to these.
  prices:
    claude-haiku-4: {input: 1.0, output: 5.0, cached: 0.1}
    claude-sonnet-4: {input: 3.0, output: 15.0, cached: 0.3}
    gemini-2.5-flash: {input: 0.3, output: 2.5, cached: 0.03}
    gemini-2.5-flash-lite: {input: 0.1, output: 0.4, cached: 0.01}
    gemini-2.5-pro: {input: 1.25, output: 10.0, cached: 0.125}

retry:
  # How often in a row a turn is tried again after a rate limit or an outage.
  attempts: 4
  # The first wait. Each later one is twice as long.
  first_wait: 15
  # If a limit resets later than this, the run stops and says when.
  longest_wait: 1800

learning:
  # The share of the bandit's probability that is spread evenly over the arms on offer.
  exploration: 0.05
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
