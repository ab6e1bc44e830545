import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from scate.supervisor.python.requirements import steering  # noqa: E402
from scate.supervisor.python.requirements.steering import (  # noqa: E402
    OFF,
    Beam,
    Spotlight,
    make_steerable,
    surprisals,
)
from support.open_models import SMALL, tiny_model  # noqa: E402

pytestmark = pytest.mark.slow

TOKENS = list(range(20, 50))
LIGHT = Spotlight(range(4, 7), 0.1)
ANSWER = 3
KINDS = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": 12},
    "gemma2": {"sliding_window": 12, "attn_logit_softcapping": 2.0},
    "gpt2": {},
}


def forward(model, tokens, spotlight=None):
    beam = {"beam": Beam.of(spotlight, len(tokens), model.device)} if spotlight else {}
    with torch.inference_mode():
        return model(torch.tensor([tokens]), **beam).logits[0]


def check_the_formula(model, tokens, light):
    """In each layer, set the steered weights against the plain ones for the very same input."""
    seen = []

    def both(*arguments, beam, **more):
        output = steering.attend(*arguments, beam=beam, **more)
        seen.append((steering.attend(*arguments, **more)[1], output[1]))
        return output

    make_steerable(model)
    transformers.AttentionInterface.register(steering.ATTENTION, both)
    try:
        forward(model, tokens, light)
    finally:
        transformers.AttentionInterface.register(steering.ATTENTION, steering.attend)
    assert len(seen) == model.config.num_hidden_layers
    span, raised, left = slice(light.span.start, light.span.stop), 0, 0
    for plain, steered in seen:
        before, after = plain[..., span].sum(-1), steered[..., span].sum(-1)
        low = (before > 0) & (before < light.share)
        # The span's weight becomes ψ*, the rest keeps 1 - ψ, and the softmax scales both.
        expected = light.share / (light.share + 1 - before)
        torch.testing.assert_close(after[low], expected[low], atol=1e-4, rtol=0)
        assert torch.equal(steered[~low], plain[~low])
        rest = plain[..., span.stop :] * ((1 - after) / (1 - before))[..., None]
        torch.testing.assert_close(steered[..., span.stop :][low], rest[low], atol=1e-4, rtol=0)
        assert low.any(), "each layer has tokens to steer"
        raised, left = raised + low.sum(), left + (before >= light.share).sum()
    assert raised > 0 < left


def test_the_share_moves_as_the_formula_says_in_every_layer_and_head():
    check_the_formula(tiny_model(), TOKENS, LIGHT)


def test_a_share_of_a_fiftieth_is_raised_by_ln_5():
    logits = torch.tensor([0.5, 0.005, 0.015, 0.48]).log()
    lit = torch.tensor([False, True, True, False])
    added = steering.steer(logits, lit, 0.1) - logits
    assert added.exp().tolist() == pytest.approx([1, 5, 5, 1])


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_changes_when_it_is_off(kind):
    model = tiny_model(kind, **KINDS[kind])
    own = forward(model, TOKENS)
    make_steerable(model)
    assert not torch.allclose(forward(model, TOKENS, LIGHT), own, atol=1e-3)
    for off in (None, OFF, Spotlight(LIGHT.span, 0.0), Spotlight(range(0), 0.1)):
        torch.testing.assert_close(forward(model, TOKENS, off), own, atol=1e-4, rtol=0)


def test_tokens_before_the_span_do_not_see_it():
    model = tiny_model()
    make_steerable(model)
    before = slice(LIGHT.span.start)
    assert torch.equal(forward(model, TOKENS, LIGHT)[before], forward(model, TOKENS)[before])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "prompts",
    [
        [TOKENS[:14] + rest for rest in ([7, 8, 9], [9], [], [7, 8, 9], TOKENS, [1, 2])],
        [TOKENS, TOKENS[1:9]],
        [TOKENS],
    ],
    ids=["a shared prefix", "nothing shared", "alone"],
)
def test_batches_on_a_shared_prefix_equal_single_passes(kind, prompts, monkeypatch):
    monkeypatch.setattr(steering, "BATCH_TOKENS", 60)
    model = tiny_model(kind, **KINDS[kind])
    make_steerable(model)
    single = [-forward(model, each, LIGHT)[-1].log_softmax(-1)[ANSWER].item() for each in prompts]
    assert surprisals(model, prompts, ANSWER, LIGHT) == pytest.approx(single, abs=1e-4)


def test_the_prefix_is_read_once_and_the_rest_together():
    model, shapes = tiny_model(), []
    make_steerable(model)
    model.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape)))
    surprisals(model, [[*TOKENS, last, last] for last in range(5)], ANSWER, LIGHT)
    assert shapes == [(1, len(TOKENS)), (5, 2)]


def test_logits_of_a_half_size_model_are_not_rounded():
    model = tiny_model().to(torch.bfloat16)
    own = forward(model, TOKENS).float()
    make_steerable(model)
    ours = forward(model, TOKENS)
    assert not torch.equal(ours, ours.bfloat16().float())
    assert (ours - own).abs().mean() < 0.1


def test_a_trained_model_follows_the_formula_and_is_unchanged_when_off():
    model = transformers.AutoModelForCausalLM.from_pretrained(
        SMALL, dtype=torch.float32, attn_implementation="eager"
    )
    text = "Return the sum of the numbers. Return None if there are none. assert total([]) is None"
    tokens = transformers.AutoTokenizer.from_pretrained(SMALL).encode(text)
    own = forward(model, tokens)
    check_the_formula(model, tokens, Spotlight(range(8, 10), 0.1))
    torch.testing.assert_close(forward(model, tokens, OFF), own, atol=1e-3, rtol=0)
