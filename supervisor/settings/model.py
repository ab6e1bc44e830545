"""Every setting, with its default. `config.yaml` and the manual's page are made from it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from scate.policies.tuning import Tuning
from scate.supervisor.model.gain import Goal
from scate.supervisor.plugins import BUILT_IN_ARMS
from scate.supervisor.settings.campaign import CampaignSettings
from scate.supervisor.settings.kinds import (
    Count,
    Dollars,
    Fraction,
    Positive,
    Seconds,
    Section,
    Words,
    join_lines,
    listify,
    split_commas,
)
from scate.supervisor.settings.ladder import Ladder

USD_PER_HOUR = 3.0
LONGEST_RULES = 4_000
ToolName = Literal["ruff", "ruff format", "black", "isort", "flake8", "pylint", "mypy", "pyright"]


class AgentSettings(Section):
    command: str | None = None
    args: Words = ()
    env: dict[str, str] = {}
    options: dict[str, bool | float | str] = {}


class Price(Section):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None


class ProjectSettings(Section):
    source_roots: Words = ()
    """Folders that the code is imported from. Found by default."""
    test_folder: str | None = None
    """Where new tests go. Found by default."""
    also_copy: Words = ()
    """Patterns of files that the tests need although they are ignored, large or secret."""
    installed_from: str | None = None
    """The checkout that an editable install points at, if it is not this one."""


class TestSettings(Section):
    timeout: Seconds = 30
    """The time that one new test may take."""
    suite_timeout: Seconds = 1800
    """The time that the whole suite may take."""
    slow_suite: Seconds = 3
    """Past this time, each turn runs only related tests, and the whole suite runs at the end."""
    memory_mb: Annotated[Count, Field(ge=256)] = 4096
    """The heap of each process that runs tests."""
    pytest_args: Words = ()
    """More arguments for pytest."""
    format: bool = True
    """Hold new tests to the project's own formatters, linters and type checkers."""
    checks: Words = ()
    """More shell commands that new tests must pass. `{files}` stands for their files."""
    skip_checks: Annotated[tuple[ToolName, ...], BeforeValidator(listify)] = ()
    """Tools that are not applied to new tests, although the project uses them."""
    allow_private: bool = False
    """Let new tests use private names, and patch the project's own logic."""


class SandboxSettings(Section):
    mode: Literal["auto", "required", "off"] = "auto"
    """auto uses bubblewrap where it works; required refuses to run without it; or off."""
    network: bool = False
    """Let tests reach more than their own loopback."""
    pass_env: Words = ()
    """Names or patterns of more variables that tests may see."""


class MutationSettings(Section):
    limit: Count = 400
    """The size of the seeded sample of each target's mutants. 0 turns mutation off."""
    reserve: Count = 1000
    """The most mutants outside that sample that tests meet before compaction drops them."""
    hidden_share: Fraction = 0.3
    """The share of the mutants that the agent is never shown."""
    evaluation_share: Fraction = 0.0
    """The share kept out of instructions, reward and compaction, for benchmarks."""
    workers: Positive | None = None
    """Processes that run mutants or gates. By default one a core. With 1, no runs overlap."""


class RewardSettings(Section):
    worth_usd: Annotated[Dollars, Field(gt=0)] = 0.05
    """What one point is worth: about one newly covered branch. Higher goes on for longer."""
    bug_worth_usd: Dollars = 2.0
    """What a confirmed bug is worth, times its score from 0 to 1."""
    usd_per_hour: Dollars = USD_PER_HOUR
    """The cost of an agent that reports neither money nor tokens."""
    prices: dict[str, Price] = {}
    """Dollars for a million tokens, by the start of the model's name. They outrank list prices."""
    charge_time: bool = False
    """Charge time for a model with no price, which is otherwise refused. So does your own rate."""

    @property
    def bug_points(self) -> float:
        return self.bug_worth_usd / self.worth_usd

    @property
    def charges_time(self) -> bool:
        return self.charge_time or self.usd_per_hour != USD_PER_HOUR


class RetrySettings(Section):
    attempts: Count = 4
    """How often in a row a turn is tried again after a rate limit or an outage."""
    first_wait: Seconds = 15
    """The first wait. Each later one is twice as long."""
    longest_wait: Seconds = 1800
    """If a limit resets later than this, the run stops and says when."""


class PlannerSettings(Section):
    plans: Annotated[Positive, Field(le=8)] = 3
    """K: how many plans are drawn up at once. Each costs a question."""
    steps: Annotated[Positive, Field(le=8)] = 3
    """S: the most steps in a plan. Each is a turn."""
    scorer: Literal["bayesian", "published"] = "bayesian"
    """bayesian weighs the functions that a plan reaches; published takes the model's estimates."""
    gamma: Annotated[float, Field(ge=0, le=1)] | None = None
    """The weight of future reach in Q. By default 0.09 for bayesian and 0.5 for published."""
    selection: Literal["q", "immediate", "random"] = "q"
    """q runs the plan with the best Q; immediate the one that gains most at once; or random."""
    model: str | None = None
    """A cheaper model of the same agent, to draw up and score plans. By default the agent's."""
    failures: Positive = 2
    """Steps in a row of which nothing is kept, after which a plan is abandoned."""


class RequirementSettings(Section):
    spec: Words = ()
    """Prompts, tickets or Markdown pages that say what the code must do."""
    shared_with: Words = ()
    """Other targets that the specs speak of, from the project's root. They take their sentences."""
    docstrings: bool = True
    """Take requirements from the docstrings too."""
    judge: Literal["violation", "spotlight", "none"] = "violation"
    """violation asks the agent for code that breaks each; spotlight runs an open model; or none."""
    judge_share: Fraction = 0.25
    """The most of a run's budget that judging may spend."""
    limit: Positive = 300
    """Requirements for each target. Past it, later docstrings are left out."""


class SpotlightSettings(Section):
    model: Annotated[str, Field(min_length=1)] = "Qwen/Qwen2.5-Coder-14B-Instruct"
    """An open model: its name on the Hugging Face hub, or a folder."""
    tau: Annotated[float, Field(le=0)] = -0.1
    """A test covers when surprisal changes by less than this, in nats. See `scate calibrate`."""
    share: Annotated[Fraction, Field(gt=0)] = 0.1
    """The share of attention that a spotlighted requirement is raised towards."""
    device: str | None = None
    """cpu, cuda, cuda:1 or mps. By default a GPU if torch finds one."""
    dtype: Literal["float32", "bfloat16"] | None = None
    """By default float32 on a CPU and bfloat16 on a GPU."""
    max_tokens: Positive = 2048
    """The longest question: a function's requirements and one test."""
    max_tests: Positive = 20
    """Tests that are read for each requirement."""


class Settings(Section):
    scate: Annotated[Positive, Field(le=1)] = 1
    """Marks a project's config.yaml as scate's."""
    agent: str | None = None
    """claude, gemini, codex, opencode, acp, pty, openai or pynguin. By default a CLI on PATH."""
    agent_cmd: str | None = None
    """In place of an agent: a command that gets each instruction on standard input."""
    model: str | None = None
    """The agent's model. By default its own choice."""
    ladder: Ladder = ()
    """In place of a model: several, cheapest first, each as MODEL or MODEL+EFFORT."""
    python: str | None = None
    """The interpreter that runs the project's tests. Found by default."""
    since: Annotated[str, Field(min_length=1)] | None = None
    """A git revision. Only the lines that differ from the merge base with it count."""
    description: Path | None = None
    """A file with the pull request's text, which says what that change is meant to do."""
    goal: Goal = "both"
    """What is paid for: tests, bugs or both."""
    policy: str = "bandit"
    """bandit, linucb, rule, random, once or fixed:<arm>."""
    arms: Words = Field(default_factory=lambda: tuple(BUILT_IN_ARMS))
    """The instructions to choose from. By default every built-in arm."""
    rules: Annotated[str, BeforeValidator(join_lines), Field(max_length=LONGEST_RULES)] = ""
    """Your own words on how tests are to be written. Every instruction has them."""
    exclude: Annotated[tuple[str, ...], BeforeValidator(split_commas)] = ()
    """Functions, classes and files to leave alone, such as `__repr__` or `Cart.debug_*`."""
    templates: Path | None = None
    """A folder whose templates replace the built-in ones of the same name."""
    budget: Annotated[Dollars, Field(gt=0)] = 5.0
    """Dollars for the whole run."""
    allow_overage: bool = False
    """Go on when a subscription's allowance is used up and more is charged for."""
    max_turns: Positive = 8
    """Turns for each target."""
    patience: Positive = 3
    """Turns in a row without gain, after which a target is given up."""
    turn_timeout: Seconds = 1200
    """The time that one turn may take."""
    idle_timeout: Seconds = 600
    """The time that a streaming agent may stay silent."""
    seed: Count = 0
    """Seeds the policy's choices, the shuffles and the sample of mutants."""
    keep: Literal["needed", "all"] = "needed"
    """needed delivers only the tests that add something; all delivers every sound one."""
    afresh: bool = False
    """Do not build on the unmerged branches of earlier runs."""
    agents: dict[str, AgentSettings] = {}
    """For each agent by name: its command, args, env and options."""
    project: ProjectSettings = ProjectSettings()
    tests: TestSettings = TestSettings()
    sandbox: SandboxSettings = SandboxSettings()
    mutation: MutationSettings = MutationSettings()
    planner: PlannerSettings = PlannerSettings()
    requirements: RequirementSettings = RequirementSettings()
    spotlight: SpotlightSettings = SpotlightSettings()
    campaign: CampaignSettings = CampaignSettings()
    reward: RewardSettings = RewardSettings()
    retry: RetrySettings = RetrySettings()
    learning: Tuning = Tuning()


MAY_HOLD_KEYS = {"agents", "agent_cmd"}
