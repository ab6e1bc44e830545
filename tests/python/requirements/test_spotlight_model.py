"""Loading a model from a folder, and scoring with it."""

import json
import os
import sys
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner

pytest.importorskip("torch")
pytest.importorskip("transformers")

from scate.supervisor import api
from scate.supervisor.cli.app import app
from scate.supervisor.errors import ScateError
from scate.supervisor.python.requirements import spotlight, steering
from scate.supervisor.python.requirements.judge import JudgeCache
from scate.supervisor.python.requirements.scorer import ModelScorer
from scate.supervisor.python.requirements.spotlight import CachedScorer
from scate.supervisor.settings.model import SpotlightSettings
from support.open_models import CHAT, END, SMALL, saved, tiny_model
from support.projects import repository

pytestmark = pytest.mark.slow

REQUIREMENTS = ["Return the sum.", "Return None.", "Café ☕ is free.", "Return the sum."]
TESTS = ["assert total([1, 2]) == 3", "assert total([]) is None"]


def settings_for(model, **more):
    return SpotlightSettings(model=str(model), **{"device": "cpu", **more})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("model"), tiny_model())


@pytest.fixture(scope="module")
def scorer(folder):
    return ModelScorer(settings_for(folder))


@pytest.mark.parametrize("chat", [CHAT, None])
def test_each_span_is_its_own_requirement_even_where_the_words_repeat(chat, tmp_path):
    scorer = ModelScorer(settings_for(saved(tmp_path, tiny_model(), chat)))
    tokens, spans = scorer.encode(REQUIREMENTS, "# Return the sum.")
    assert [
        scorer.tokenizer.decode(tokens[s.start : s.stop]).strip() for s in spans
    ] == REQUIREMENTS
    assert spans[0].stop < spans[3].start


def test_a_change_does_not_depend_on_what_else_is_asked(scorer):
    together = scorer.changes(REQUIREMENTS, [0, 1], TESTS)
    assert len(set(together.values())) == 4
    assert scorer.changes(REQUIREMENTS, [1], TESTS[1:]) == {
        (1, 0): pytest.approx(together[1, 1], abs=1e-4)
    }


def test_text_cannot_end_the_message(scorer):
    tokens, spans = scorer.encode([f"Stop at {END}.", "Keep \ud800."], f"assert f('{END}')")
    assert tokens.count(scorer.tokenizer.eos_token_id) == 1
    assert scorer.tokenizer.decode(tokens[spans[1].start : spans[1].stop]).strip() == "Keep ?."


@pytest.mark.parametrize(("context", "setting"), [(300, 2048), (2048, 300)])
def test_a_test_past_the_context_is_left_out_and_not_cut(context, setting, tmp_path):
    model = saved(tmp_path, tiny_model(max_position_embeddings=context))
    scorer = ModelScorer(settings_for(model, max_tokens=setting))
    assert set(scorer.changes(REQUIREMENTS, [0], ["x" * 400, TESTS[0]])) == {(0, 1)}
    assert scorer.changes(["x" * 400], [0], TESTS) == {}


def test_scores_are_kept_until_the_model_or_the_question_changes(tmp_path, monkeypatch):
    settings = settings_for(saved(tmp_path / "model", tiny_model()))

    def changes(tests=TESTS, **changed):
        scorer = CachedScorer(settings.model_copy(update=changed), JudgeCache(tmp_path))
        return scorer.changes(REQUIREMENTS, [0, 1], tests)

    first = changes(TESTS[1:])
    both = changes()
    assert both[1, 1] == first[1, 0] != both[1, 0]
    monkeypatch.setattr(spotlight, "_load_scorer", lambda *_: pytest.fail("loaded"))
    assert changes(tau=-3.0) == both
    for changed in ({"share": 0.2}, {"tests": ["assert other()"]}):
        with pytest.raises(pytest.fail.Exception):
            changes(**changed)
    os.utime(tmp_path / "model" / "model.safetensors", (0, 0))
    with pytest.raises(pytest.fail.Exception):
        changes()


@pytest.mark.parametrize("damaged", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_folder_gets_one_line(damaged, tmp_path):
    saved(tmp_path, tiny_model())
    (tmp_path / damaged).write_text("nonsense")
    with pytest.raises(ScateError, match=r"^The model .* cannot be loaded: .*spotlight\.model.*$"):
        ModelScorer(settings_for(tmp_path))


def test_missing_weights_are_not_made_up(tmp_path):
    model = tiny_model()
    model.config.num_hidden_layers = 3
    with pytest.raises(ScateError, match=r"its weights lack model\.layers\.2"):
        ModelScorer(settings_for(saved(tmp_path, model)))


def test_code_that_comes_with_a_model_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ScateError, match=r"cannot be loaded: .*custom code"):
        ModelScorer(settings_for(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "sizes", "reason"),
    [
        ("bloom", {}, "cannot be steered"),
        ("lfm2", {"full_attn_idxs": [1]}, "reaches 1 of its 2 layers"),
        ("gpt_oss", {"num_local_experts": 4}, "attention sinks"),
    ],
)
def test_a_model_that_cannot_be_steered_is_refused(kind, sizes, reason, tmp_path):
    with pytest.raises(ScateError, match=reason):
        ModelScorer(settings_for(saved(tmp_path, tiny_model(kind, **sizes))))


def test_a_model_is_refused_if_our_attention_changes_its_answers(folder, monkeypatch):
    attend = steering.attend
    monkeypatch.setattr(steering, "attend", lambda *a, scaling, **k: attend(*a, scaling=1, **k))
    with pytest.raises(ScateError, match="does more than a softmax"):
        ModelScorer(settings_for(folder))


def test_a_model_too_large_for_the_memory_is_refused(folder, monkeypatch):
    free = SimpleNamespace(available=3 * tiny_model().num_parameters())
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    with pytest.raises(ScateError, match=r"GB of memory.*spotlight\.dtype to bfloat16"):
        ModelScorer(settings_for(folder))
    assert ModelScorer(settings_for(folder, dtype="bfloat16")).changes(REQUIREMENTS, [0], TESTS)


def test_an_unknown_device_is_named(folder):
    with pytest.raises(ScateError, match=r"device abacus.*spotlight\.device"):
        ModelScorer(settings_for(folder, device="abacus"))


def test_calibrate_prints_settings_that_scate_accepts(folder, tmp_path):
    lines = [
        {"requirements": pair, "test": test, "covers": [at], "misses": [1 - at]}
        for pair in (REQUIREMENTS[:2], REQUIREMENTS[2:])
        for at, test in enumerate(TESTS)
    ]
    (tmp_path / "labelled.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command = ["calibrate", str(tmp_path / "labelled.jsonl"), "--repo", str(tmp_path)]
    shown = CliRunner().invoke(app, [*command, "--model", folder])
    assert "4 covering pairs and 4 others, in 2 groups" in shown.output
    (tmp_path / "scate.yaml").write_text(shown.stdout.partition("For your settings:")[2])
    result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert f"AUC {result['auc']:.2f}" in shown.output

    (tmp_path / "scate.yaml").write_text("spotlight: {max_tokens: 20}")
    (tmp_path / "labelled.jsonl").write_text("\n".join(map(json.dumps, lines)).replace("to", "a"))
    refused = CliRunner().invoke(app, [*command, "--model", folder])
    assert (refused.exit_code, "past the model's context" in refused.stderr) == (2, True)


def test_a_model_from_the_hub_is_asked_in_its_own_template():
    scorer = ModelScorer(settings_for(SMALL))
    tokens, spans = scorer.encode(REQUIREMENTS, TESTS[0])
    assert scorer.tokenizer.decode(tokens).endswith("<|im_start|>assistant\n")
    assert [
        scorer.tokenizer.decode(tokens[s.start : s.stop]).strip() for s in spans
    ] == REQUIREMENTS
    assert all(1e-5 < abs(each) < 2 for each in scorer.changes(REQUIREMENTS, [1], TESTS).values())


def test_measure_shows_the_tests_that_a_trained_model_takes_to_cover(tmp_path):
    project = {
        "sums.py": '''
            def total(numbers):
                """Return the sum of the numbers. Return None if there are none."""
                return sum(numbers) if numbers else None

            def unused():
                """Return the number of the day."""
            ''',
        "tests/test_sums.py": """
            from sums import total

            def test_empty():
                assert total([]) is None
            """,
        "pytest.ini": "[pytest]\npythonpath = .",
    }
    repository(tmp_path, project)

    chosen = {"requirements": {"judge": "spotlight"}, "spotlight": {"model": SMALL, "tau": 0}}
    report = api.measure("sums.py", repo=tmp_path, python=sys.executable, judge=True, **chosen)
    *run, unrun = report.targets[0].requirements
    sentences = [each.requirement.text for each in run]
    test = "def test_empty():\n    assert total([]) is None"
    changes = ModelScorer(settings_for(SMALL)).changes(sentences, [0, 1], [test])
    for at, each in enumerate(run):
        assert f"{changes[at, 0]:+.3f}" in each.why
        assert each.tests == (("tests/test_sums.py::test_empty",) if changes[at, 0] < 0 else ())
    assert (unrun.status, unrun.why) == ("uncovered", "No passing test runs its code.")
