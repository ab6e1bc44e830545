"""Options that several commands share. Their values are checked as settings, in one place."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from scate.adapters.registry import CHOICES as AGENTS
from scate.policies.registry import BUILT_IN

F = TypeVar("F", bound=Callable[..., Any])
Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]

POLICIES = tuple(name.removesuffix("<arm>") for name in BUILT_IN)
FILE: Completer = click.Path().shell_complete
FOLDER: Completer = click.Path(file_okay=False).shell_complete


def one_of(*words: str) -> Completer:
    """Completes these, and unlike `click.Choice` allows others, such as dotted paths."""
    return click.Choice(words).shell_complete


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def file_option(flag: str, words: str, metavar: str = "FILE") -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, help=words, shell_complete=FILE)


def repeatable_option(
    flag: str,
    metavar: str,
    words: str,
    *,
    name: str = "",
    join: Callable[[tuple[str, ...]], object] | None = None,
) -> Callable[[F], F]:
    """Its value is a tuple. With `join` it is what that makes of one, or None if none is given."""

    def read(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> object:
        return (join(given) if given else None) if join else given

    return click.option(
        *filter(None, [flag, name]),
        multiple=True,
        metavar=metavar,
        help=f"{words} May repeat.",
        shell_complete=FILE if metavar == "FILE" else None,
        callback=read,
    )


repo_option = click.option(
    "--repo", default=".", metavar="DIR", help="The project. Default: here.", shell_complete=FOLDER
)
python_option = file_option("--python", "The interpreter that runs its tests.", "EXE")
config_option = file_option("--config", "Settings, in place of the project's own.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
project_options = together(
    click.argument("targets", nargs=-1, metavar="[TARGET]...", shell_complete=FILE),
    repo_option,
    python_option,
    config_option,
)
SPEC = "A prompt, ticket or Markdown page that says what the code must do."
spec_option = repeatable_option(
    "--spec",
    "FILE",
    SPEC,
    name="requirements",  # the section of the settings that it fills
    join=lambda files: {"spec": files},
)
rules_option = repeatable_option(
    "--rules", "TEXT", "Your own words on how tests are to be written.", join="\n".join
)
exclude_option = repeatable_option(
    "--exclude",
    "PATTERN",
    "Leave alone the functions, classes or files of this name.",
    join=",".join,
)
since_option = click.option(
    "--since", metavar="REF", help="Only the lines that differ from the merge base with REF."
)
change_options = together(
    since_option,
    file_option("--description", "The text of that change's pull request."),
)
agent_options = together(
    click.option(
        "--agent",
        metavar="NAME",
        help=f"The coding agent: {', '.join(AGENTS[:-1])} or {AGENTS[-1]}.",
        shell_complete=one_of(*AGENTS),
    ),
    click.option(
        "--agent-cmd",
        metavar="CMD",
        help="In place of --agent: a command, which gets each instruction on standard input.",
    ),
    click.option("--model", metavar="NAME", help="The agent's model."),
)
ladder_option = click.option(
    "--ladder",
    metavar="MODEL[+EFFORT],...",
    help="In place of --model: several, cheapest first. scate chooses among them.",
)
turn_timeout_option = click.option(
    "--turn-timeout", metavar="SECONDS", help="The time that one turn may take. Default: 1200."
)
limit_options = together(
    click.option(
        "--goal",
        metavar="tests|bugs|both",
        help="What is paid for. Default: both.",
        shell_complete=one_of("tests", "bugs", "both"),
    ),
    click.option("--max-turns", metavar="N", help="Turns for each target. Default: 8."),
    click.option("--budget", metavar="USD", help="Dollars for the whole run. Default: 5."),
    turn_timeout_option,
    click.option("--seed", metavar="N", help="Seeds choices, shuffles and mutant samples."),
    click.option(
        "--keep",
        metavar="needed|all",
        help="Deliver only tests that add something, or all sound ones. Default: needed.",
    ),
    rules_option,
)
REPORT_FILE = click.Path(dir_okay=False, allow_dash=True, readable=False)
FORMATS = {
    "html": "Write one page that works offline.",
    "markdown": "Write the text of a pull request or of a comment.",
    "cobertura": "Write coverage as Cobertura XML.",
    "lcov": "Write coverage as LCOV.",
    "mutation_json": "Write mutants for mutation-testing-elements.",
    "annotations": "Write findings as annotations for GitHub Actions.",
    "sarif": "Write findings as SARIF 2.1.0.",
}
broken_option = click.option(
    "--fail-on-broken", is_flag=True, help="Exit with 1 if the change of --since broke a test."
)
report_options = together(
    *(
        click.option(f"--{name.replace('_', '-')}", type=REPORT_FILE, help=words)
        for name, words in FORMATS.items()
    ),
    repeatable_option(
        "--fail-under",
        "[MEASURE=]PERCENT",
        "Exit with 1 below this. MEASURE is lines, branches, mutants or requirements; "
        "with none, lines and branches count together.",
    ),
    broken_option,
    json_option,
)
apply_option = click.option("--apply", is_flag=True, help="Also write the tests into the checkout.")
afresh_option = click.option(
    "--afresh", is_flag=True, default=None, help="Do not build on earlier runs' unmerged branches."
)
policy_option = click.option(
    "--policy",
    metavar="NAME",
    help="What chooses each instruction: bandit, linucb, rule, random, once or fixed:<arm>. "
    "Default: bandit.",
    shell_complete=one_of(*POLICIES),
)
