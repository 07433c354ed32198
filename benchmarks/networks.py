"""Models to tune from forward passes, and MeZO (Malladi and others, 2023) as the peer."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from sklearn import datasets
from torch import nn
from torch.nn import functional


class Task(NamedTuple):
    """`loss` takes the indices of some examples. It is the final score too, on all of them."""

    weights: list
    loss: Callable
    n_examples: int
    batch: int
    steps: int
    model: nn.Module


def supervised(model, inputs, targets, batch, steps, criterion=functional.cross_entropy):
    dtype = next(model.parameters()).dtype
    inputs = inputs if isinstance(inputs, torch.Tensor) else torch.tensor(inputs).to(dtype)
    targets = torch.as_tensor(targets)

    def loss(rows):
        return criterion(model(inputs[rows]).float(), targets[rows])

    return Task(list(model.parameters()), loss, len(inputs), batch, steps, model)


def mlp(*widths, activation=nn.ReLU, dropout=0.0):
    layers = []
    for before, after in itertools.pairwise(widths):
        layers += [nn.Linear(before, after), activation(), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


def error_rate(outputs, targets):
    return (outputs.argmax(1) != targets).float().mean()


def squared_error(outputs, targets):
    return (outputs[:, 0] - targets).square().mean()


def standardised(x):
    return (x - x.mean(0)) / (x.std(0) + 1e-9)


def digits(model, unit=16, batch=64, steps=5000, **others):
    images, labels = datasets.load_digits(return_X_y=True)
    return supervised(model, images / unit, labels, batch, steps, **others)


TUNED_ON = {
    "digits, linear": lambda: digits(mlp(64, 10)),
    "digits, linear on raw pixels": lambda: digits(mlp(64, 10), unit=1),
    "digits, one hidden layer": lambda: digits(mlp(64, 32, 10)),
    "digits, whole batches": lambda: digits(mlp(64, 16, 10), batch=1797, steps=2000),
    "digits, bfloat16": lambda: digits(mlp(64, 32, 10).bfloat16(), steps=3000),
    "digits, error rate": lambda: digits(mlp(64, 10), batch=256, steps=3000, criterion=error_rate),
}


class MeZO:
    """Steps along a Gaussian direction, which it draws anew from a seed each time that it is used."""

    def __init__(self, weights, rate, width=1e-3, adam=False):
        self.weights, self.rate, self.width = weights, rate, width
        self.adam = torch.optim.Adam(weights, rate) if adam else None
        self.generator, self.steps = torch.Generator(), 0
        self.first_seed = int(torch.randint(2**40, ()))

    def directions(self):
        self.generator.manual_seed(self.first_seed + self.steps)
        for x in self.weights:
            yield x, torch.randn(x.shape, dtype=x.dtype, generator=self.generator)

    def move(self, length):
        for x, direction in self.directions():
            x.add_(direction, alpha=length)

    @torch.no_grad()
    def step(self, closure):
        self.steps, state = self.steps + 1, torch.get_rng_state()
        self.move(self.width)
        above = float(closure())
        self.move(-2 * self.width)
        torch.set_rng_state(state)
        slope = (above - float(closure())) / (2 * self.width)
        self.move(self.width)
        if not abs(slope) < 1e20:
            raise OverflowError
        if self.adam is None:
            self.move(-self.rate * slope)
            return
        for x, direction in self.directions():
            x.grad = slope * direction
        self.adam.step()


def final_loss(make_task, make_optimizer, seed):
    torch.manual_seed(seed)
    task, rng = make_task(), np.random.default_rng(seed)
    optimizer = make_optimizer(task.weights)
    try:
        for _ in range(task.steps):
            rows = torch.from_numpy(rng.permutation(task.n_examples)[: task.batch])
            optimizer.step(lambda rows=rows: task.loss(rows))
    except OverflowError:
        return np.inf
    task.model.eval()
    with torch.no_grad():
        return float(task.loss(torch.arange(task.n_examples)).nan_to_num(np.inf))
