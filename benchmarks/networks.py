"""Models to tune from forward passes. The defaults were chosen on `TUNED_ON` alone."""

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


def trained(task, steps=30):
    """Train a task's model a little by backpropagation, as before fine-tuning."""
    optimizer = torch.optim.Adam(task.weights, 0.03)
    for _ in range(steps):
        optimizer.zero_grad()
        task.loss(torch.arange(task.n_examples)).backward()
        optimizer.step()
    return task.model


def half_precision(outputs, targets):
    return functional.cross_entropy(outputs.bfloat16(), targets)


def cost_of_errors(outputs, targets):
    return (outputs.argmax(1) - targets).abs().float().mean()


def table_task(load, model, batch, steps, scaled=True, **others):
    inputs, targets = load(return_X_y=True)
    targets = targets if targets.dtype.kind == "i" else targets.astype(np.float32)
    return supervised(
        model, standardised(inputs) if scaled else inputs, targets, batch, steps, **others
    )


def convolutional():
    layers = nn.Conv2d(1, 8, 3), nn.GELU(), nn.Conv2d(8, 8, 3), nn.GELU(), nn.Flatten()
    return digits(
        nn.Sequential(nn.Unflatten(1, (1, 8, 8)), *layers, nn.Linear(128, 10)), steps=3000
    )


def autoencoder():
    images = torch.tensor(datasets.load_digits().data / 16).float()
    model = mlp(64, 12, 64, activation=nn.Tanh)
    return supervised(model, images, images, 64, 4000, criterion=functional.mse_loss)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRU(2, 12, batch_first=True), nn.Linear(12, 1)

    def forward(self, x):
        return self.head(self.cell(x)[0][:, -1])


def marked_sum():
    """Add up those numbers of a sequence that are marked."""
    numbers, marks = torch.randn(1000, 8), (torch.rand(1000, 8) < 0.3).float()
    inputs, sums = torch.stack([numbers, marks], dim=2), (numbers * marks).sum(1)
    return supervised(Recurrent(), inputs, sums, 32, 2000, criterion=squared_error)


def missed_f1(outputs, targets):
    called = outputs.argmax(1)
    return 1 - 2 * (called * targets).sum() / (called.sum() + targets.sum()).clamp(min=1)


def rare_class():
    """Tune for F1 a classifier that was trained for the likelihood."""
    inputs, labels = datasets.make_classification(
        4000, 20, n_informative=8, weights=[0.93], class_sep=0.7, random_state=0
    )
    model = trained(supervised(mlp(20, 16, 2), inputs, labels, 0, 0), 15)
    return supervised(model, inputs, labels, 1000, 2000, criterion=missed_f1)


class LowRankAdapter(nn.Module):
    def __init__(self, layer, rank=4):
        super().__init__()
        self.layer, self.down = layer, nn.Linear(layer.in_features, rank, bias=False)
        self.up = nn.Linear(rank, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.layer(x) + self.up(self.down(x))


def reviews(adapted):
    """Tell praise from blame in made-up reviews, by their likeness to "good" and to "bad"."""
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    things = "film", "meal", "hotel", "phone", "book", "service", "concert", "car"
    words = "dull rude broken slow dirty awful", "lovely superb kind fast clean great"
    rows = [
        (f"the {thing} was {'not ' * negated}{word}", label ^ negated)
        for thing, label, negated in itertools.product(things, (0, 1), (0, 1))
        for word in words[label].split()
    ]
    tokens = tokenizer(
        [*(text for text, _ in rows), "bad", "good"], padding=True, return_tensors="pt"
    )
    labels = torch.tensor([label for _, label in rows])

    def embedded(which):
        given = {key: x[which] for key, x in tokens.items()}
        states = model(**given).last_hidden_state * given["attention_mask"][..., None]
        return functional.normalize(states.sum(1))

    poles = embedded([-2, -1]).detach()
    for key, x in model.named_parameters():
        x.requires_grad = not adapted and key.endswith("bias") and "pooler" not in key
    for layer in model.encoder.layer if adapted else ():
        attention = layer.attention.self
        attention.query, attention.value = map(LowRankAdapter, (attention.query, attention.value))

    def loss(which):
        return functional.cross_entropy(20 * embedded(which) @ poles.T, labels[which])

    return Task([x for x in model.parameters() if x.requires_grad], loss, len(rows), 16, 400, model)


TUNED_ON = {
    "digits, linear": lambda: digits(mlp(64, 10)),
    "digits, linear on raw pixels": lambda: digits(mlp(64, 10), unit=1),
    "digits, one hidden layer": lambda: digits(mlp(64, 32, 10)),
    "digits, whole batches": lambda: digits(mlp(64, 16, 10), batch=1797, steps=2000),
    "digits, bfloat16": lambda: digits(
        mlp(64, 32, 10).bfloat16(), steps=3000, criterion=half_precision
    ),
    "digits, cost of errors": lambda: digits(
        trained(digits(mlp(64, 16, 10)), 12), batch=512, steps=2000, criterion=cost_of_errors
    ),
    "digits, error rate": lambda: digits(mlp(64, 10), batch=256, steps=3000, criterion=error_rate),
    "breast cancer, with dropout": lambda: table_task(
        datasets.load_breast_cancer, mlp(30, 32, 32, 2, dropout=0.1), 32, 2000
    ),
    "wine, in raw units": lambda: table_task(
        datasets.load_wine, mlp(13, 3), 32, 3000, scaled=False
    ),
    "diabetes, targets near 150": lambda: table_task(
        datasets.load_diabetes, mlp(10, 32, 1), 32, 3000, criterion=squared_error
    ),
    "two moons, with dropout": lambda: supervised(
        mlp(2, 24, 24, 2, activation=nn.Tanh, dropout=0.1),
        *datasets.make_moons(1000, noise=0.25, random_state=0),
        batch=32,
        steps=3000,
    ),
    "iris, in centimetres": lambda: table_task(
        datasets.load_iris, mlp(4, 16, 3), 16, 2000, scaled=False
    ),
    "Friedman's regression": lambda: table_task(
        lambda return_X_y: datasets.make_friedman1(1000, noise=1, random_state=0),
        mlp(10, 32, 1),
        32,
        4000,
        criterion=squared_error,
    ),
}
HELD_OUT = {
    "a convolutional network": convolutional,
    "an autoencoder": autoencoder,
    "a recurrent network": marked_sum,
    "F1 of a rare class": rare_class,
    "MiniLM's biases": lambda: reviews(adapted=False),
    "a low-rank adapter of MiniLM": lambda: reviews(adapted=True),
}
