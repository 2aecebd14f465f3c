from types import SimpleNamespace

import numpy as np
import pytest
from torch.optim.optimizer import register_optimizer_step_post_hook

from dht4rec.training.blend import choosing, fitting
from dht4rec.training.blend.choosing import PRIOR, choose_scorer, needless_signals
from dht4rec.training.blend.examples import Example, Examples
from dht4rec.training.blend.fitting import fit_hidden_layer, fit_linear

SIGNALS = ("network", "follows_last", "popularity", "visit_events")


def examples_of(count, truth, seed=0):
    """Each case's target is drawn from the softmax of `truth(*signals)`."""
    random, cases = np.random.default_rng(seed), []
    for user in range(count):
        signals_KS = random.normal(size=(random.integers(10, 20), len(SIGNALS))).astype(np.float32)
        signals_KS[:, -1] = random.choice([-1, 1])
        noisy = truth(*signals_KS.T) + random.gumbel(size=len(signals_KS))
        cases.append(Example(user, signals_KS, noisy == noisy.max(), 1))
    return Examples.of(SIGNALS, cases)


def test_a_linear_fit_finds_the_weights_that_made_the_cases():
    examples = examples_of(1500, lambda network, follows, popularity, _: 0.5 * network + 2 * follows)
    assert fit_linear(examples, PRIOR, 1).linear_S == pytest.approx([0.5, 2, 0, 0], abs=0.15)


def test_with_no_cases_the_blend_keeps_its_prior():
    scorer, baseline = choose_scorer(examples_of(0, None))
    assert (dict(zip(scorer.signals, scorer.linear_S, strict=True))["network"], baseline) == (1, None)


@pytest.mark.parametrize(("count", "has_layer"), [(100, False), (500, True)])
def test_only_enough_cases_earn_a_hidden_layer(count, has_layer):
    examples = examples_of(count, lambda network, follows, popularity, mood: network + 2 * mood * follows)
    scorer, _ = choose_scorer(examples)
    assert (len(scorer.bias_H) > 0) == has_layer
    assert ("visit_events" in scorer.signals) == has_layer, (
        "a linear blend has no use for the request's signals"
    )


def test_a_hidden_layer_learns_what_it_can_by_its_deadline(monkeypatch):
    examples = examples_of(500, lambda network, follows, popularity, mood: network + 2 * mood * follows)
    linear = fit_linear(examples, PRIOR, 1)
    whole = fit_hidden_layer(examples, linear)
    # The clock counts the steps that are taken.
    steps = []
    monkeypatch.setattr(fitting, "time", SimpleNamespace(monotonic=steps.__len__))

    with register_optimizer_step_post_hook(lambda *_: steps.append(None)):
        hurried = fit_hidden_layer(examples, linear, deadline=20)

    assert len(steps) == 20
    assert examples.loss(whole) < examples.loss(hurried) < examples.loss(linear)


def test_a_baseline_is_served_where_the_blend_does_worse(monkeypatch):
    examples = examples_of(150, lambda network, follows, popularity, _: 3 * follows)
    assert choose_scorer(examples).baseline in (None, "markov")
    # A blend that is held to its prior goes by the network, which here knows nothing.
    monkeypatch.setattr(choosing, "_STIFFNESSES", (1e6, 1e6, 1e6))
    scorer, baseline = choose_scorer(examples)
    assert (baseline, scorer.signals) == ("markov", ("follows_last", "popularity"))


def test_a_blend_that_does_better_is_served():
    examples = examples_of(150, lambda network, follows, popularity, _: 2 * network + follows)
    assert choose_scorer(examples).baseline is None


@pytest.mark.parametrize(("weight", "needless"), [(0, {"follows_last"}), (0.5, set())])
def test_a_group_that_says_nothing_is_left_out(weight, needless):
    examples = examples_of(600, lambda network, follows, popularity, _: network + weight * follows)
    assert needless_signals(examples) == needless
    assert set(choose_scorer(examples, needless).scorer.signals) >= {"network", "popularity"}
    assert needless.isdisjoint(choose_scorer(examples, needless).scorer.signals)
