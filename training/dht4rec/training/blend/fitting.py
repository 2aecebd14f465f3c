"""Fit a scorer, so that a softmax over each case's candidates favours its targets.

Names end in their axes: C cases, K candidates, S signals, H hidden units, M members, U a member's units.
"""

import math
import time
from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from dht4rec.model.trained.blend import Floats, Scorer
from dht4rec.training.blend.examples import Examples

_NEWTON_STEPS = 12
_CONVERGED = 0.05
"""Twice the fall in the loss that a step must promise."""
_UNITS = 16
_EPOCHS = 25
_MOST_STEPS = 600
"""For each member."""
_STEP_CASES = 64
_LEARNING_RATE = 0.02
_LAYER_STIFFNESS = 10.0
_LEAST_SCALE = 0.3
"""A signal that hardly varies in these cases must not be magnified: it may vary more in service."""


def fit_linear(examples: Examples, prior: Mapping[str, float], stiffness: float) -> Scorer:
    """Start from the prior's weights, and move as far from them as the cases justify. With none, stay there."""
    prior_S = np.array([prior.get(name, 0.0) for name in examples.signals])
    if not len(examples):
        return Scorer.linear(dict(zip(examples.signals, prior_S.tolist(), strict=True)))
    signals_CKS, wanted_CK = examples.signals_CKS, examples.wanted()
    masses_C = wanted_CK.sum(axis=1)
    flat = signals_CKS.reshape(-1, len(prior_S))
    wanted_S = wanted_CK.ravel() @ flat

    def scores(weights_S: Floats) -> NDArray[np.floating]:
        return (flat @ weights_S.astype(np.float32)).reshape(wanted_CK.shape) + examples.padding_CK

    def loss(weights_S: Floats) -> float:
        fit = masses_C @ logsumexp(scores(weights_S), axis=1).astype(np.float64) - wanted_S @ weights_S
        return float(fit + stiffness / 2 * np.square(weights_S - prior_S).sum())

    weights_S, least = prior_S, loss(prior_S)
    for _ in range(_NEWTON_STEPS):
        chances_CK = softmax(scores(weights_S), axis=1)
        means_CS = (chances_CK[:, None] @ signals_CKS)[:, 0]
        gradient_S = masses_C @ means_CS - wanted_S + stiffness * (weights_S - prior_S)
        spread = signals_CKS - means_CS[:, None]
        spread *= np.sqrt(chances_CK * masses_C[:, None])[..., None]
        spread = spread.reshape(flat.shape)
        step_S = np.linalg.solve(spread.T @ spread + stiffness * np.eye(len(prior_S)), gradient_S)
        while step_S @ gradient_S > _CONVERGED and (found := loss(weights_S - step_S)) >= least:
            step_S /= 2
        if step_S @ gradient_S <= _CONVERGED:
            break
        weights_S, least = weights_S - step_S, found
    return Scorer.linear(dict(zip(examples.signals, weights_S.tolist(), strict=True)))


def fit_hidden_layer(
    examples: Examples, linear: Scorer, members: int = 1, deadline: float = math.inf
) -> Scorer:
    """Add a hidden layer to a fitted linear scorer, for what signals say only together.

    Each member is a layer with a loss of its own. Side by side, as one wider layer, they give their mean.
    To end by the deadline, on the monotonic clock, it leaves steps out evenly, so the learning rate still falls to 0.
    """
    present = examples.signals_CKS[examples.padding_CK == 0]
    means_S, scales_S = present.mean(axis=0), np.maximum(present.std(axis=0), _LEAST_SCALE)
    signals_CKS = torch.from_numpy((examples.signals_CKS - means_S) / scales_S)
    start_CK = torch.from_numpy(np.maximum(examples.scores(linear), -1e4).astype(np.float32))
    wanted_CK = torch.from_numpy(examples.wanted())

    random, signals = torch.Generator().manual_seed(0), len(means_S)
    hidden_HS = torch.randn(members * _UNITS, signals, generator=random) * (0.5 / signals**0.5)
    bias_H1, output_M1U = torch.zeros(members * _UNITS, 1), torch.zeros(members, 1, _UNITS)
    change_MS = torch.zeros(members, signals)
    weights = [each.requires_grad_() for each in (hidden_HS, bias_H1, output_M1U, change_MS)]
    steps = min(_EPOCHS * len(examples) // _STEP_CASES, _MOST_STEPS * members)
    decay = _LAYER_STIFFNESS / float(wanted_CK.sum())
    optimizer = torch.optim.Adam(weights, _LEARNING_RATE, weight_decay=decay, foreach=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    began = time.monotonic()
    for step, cases in enumerate(torch.randint(len(examples), (steps, _STEP_CASES), generator=random)):
        if step and time.monotonic() > began + (deadline - began) * step / steps:
            schedule.step()
            continue
        signals_SN, wanted_BK = signals_CKS[cases].flatten(0, 1).T, wanted_CK[cases]
        units_MUN = torch.addmm(bias_H1, hidden_HS, signals_SN).relu_().view(members, _UNITS, -1)
        change_MN = change_MS @ signals_SN + (output_M1U @ units_MUN)[:, 0]
        log_chances_MBK = (start_CK[cases] + change_MN.view(members, _STEP_CASES, -1)).log_softmax(2)
        optimizer.zero_grad()
        (-(wanted_BK * log_chances_MBK).sum() / wanted_BK.sum()).backward()
        optimizer.step()
        schedule.step()

    hidden, bias, output, change = (each.detach().double().numpy() for each in weights)
    hidden /= scales_S
    linear_S = linear.over(examples.signals).linear_S + change.mean(axis=0) / scales_S
    return Scorer(examples.signals, linear_S, hidden, bias[:, 0] - hidden @ means_S, output.ravel() / members)
