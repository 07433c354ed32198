"""The default learner as a PyTorch optimizer, from forward passes alone."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import refill
from banditfw._core.randomness import whole_seed
from banditfw._core.types import Array, Seed
from banditfw.online.offsets import OffsetLearner

checks.require_extra("torch")
import torch  # noqa: E402

_TYPICAL_WEIGHT = 0.1  # it stands in where all the weights start at 0
_PIECE = 1 << 16  # so many weights are compared at once, to spare memory


class TorchOptimizer(torch.optim.Optimizer):  # type: ignore[misc]
    """Tunes a model from the values of its loss. It never calls `backward`, and has no step size.

    It is the rule of `AdaptiveFrankWolfe`, which has no proof. Its state is in float64 on the CPU,
    so steps that are too small for bfloat16 weights still add up. Between steps the parameters
    hold the decision, and a change that you make to them is taken over.

    Args:
        params: Tensors, or groups of them as dicts. Frozen tensors stay as they are, unless all
            are frozen.
        radius: The Euclidean distance that each group may move from its starting weights. A group
            may have a `"radius"` of its own. By default nothing binds.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> import torch
        >>> weights = torch.zeros(2)
        >>> optimizer = bfw.integration.TorchOptimizer([weights], seed=0)
        >>> for _ in range(300):
        ...     loss = optimizer.step(lambda: (weights - torch.tensor([3, -4])).square().sum())
        >>> weights.round(decimals=1)
        tensor([ 3., -4.])
    """

    def __init__(
        self, params: Iterable[Any], *, radius: float | None = None, seed: Seed = None
    ) -> None:
        self._seed = whole_seed(seed)
        self._origin: Any = None  # the starting weights, flat
        super().__init__(params, {"radius": radius})
        self._start()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Tune further tensors too. The run begins again, from the present weights."""
        if unknown := param_group.keys() - {"params", "radius", "name"}:
            raise ValueError(f"a group may have a 'radius' and a 'name', but no {min(unknown)!r}")
        if (radius := param_group.get("radius", self.defaults["radius"])) is not None:
            checks.positive("radius", radius)
        super().add_param_group(param_group)
        for tensor in self.param_groups[-1]["params"]:
            if not (
                tensor.is_floating_point() and tensor.detach().sum(dtype=torch.float32).isfinite()
            ):
                self.param_groups.pop()
                raise ValueError(f"params must hold finite real numbers, but one is {tensor}")
        if self._origin is not None:
            self._start()

    def _tuned_groups(self) -> list[list[Any]]:
        groups = [group["params"] for group in self.param_groups]
        if not any(tensor.requires_grad for tensor in itertools.chain(*groups)):
            return groups
        return [[tensor for tensor in group if tensor.requires_grad] for group in groups]

    def _radii(self) -> list[float]:
        given = (group["radius"] for group in self.param_groups)
        return [math.inf if x is None else checks.positive("radius", x) for x in given]

    def _start(self) -> None:
        """Build the learner, about the present weights."""
        groups = self._tuned_groups()
        self._tensors = list(itertools.chain(*groups))
        sizes = [sum(tensor.numel() for tensor in group) for group in groups]
        if not sum(sizes):
            raise ValueError("params holds no weights")
        is_double = any(tensor.dtype == torch.float64 for tensor in self._tensors)
        self._origin = torch.empty(sum(sizes), dtype=torch.float64 if is_double else torch.float32)
        for tensor, place in self._places():
            self._origin[place].view(tensor.shape).copy_(tensor.detach())
        self._build(sizes)

    def _build(self, sizes: list[int]) -> None:
        typical = float(self._origin.norm()) / math.sqrt(sum(sizes)) or _TYPICAL_WEIGHT
        self._sizes, self._learner = sizes, OffsetLearner(sizes, self._radii(), typical, self._seed)

    def _places(self) -> Iterator[tuple[Any, slice]]:
        end = 0
        for tensor in self._tensors:
            yield tensor, slice(end, end := end + tensor.numel())

    def _weights(self, offsets: Array) -> Iterator[tuple[Any, slice, Any]]:
        """Yield each tensor, its place, and the weights that these offsets give it."""
        flat = torch.from_numpy(np.add(offsets, self._origin.numpy(), out=self._learner.scratch))
        for tensor, place in self._places():
            yield tensor, place, flat[place].view(tensor.shape)

    def _write(self, offsets: Array) -> None:
        for tensor, _, weights in self._weights(offsets):
            tensor.copy_(weights)

    def _take_over_changes(self) -> None:
        """Follow what the user has done to the frozen tensors, the radii or the weights."""
        if [*map(id, itertools.chain(*self._tuned_groups()))] != [*map(id, self._tensors)]:
            self._start()
        if self._radii() != self._learner.radii:
            memory = self._learner.memory()
            self._build(self._sizes)
            refill(self._learner.memory(), memory)
        for tensor, place, weights in self._weights(self._learner.rule.x):
            pieces = (x.ravel().split(_PIECE) for x in (tensor, weights))
            for k, (piece, exact) in enumerate(zip(*pieces, strict=True)):
                held, written = piece.cpu(), exact.to(tensor.dtype)
                if not torch.equal(held, written):
                    change = torch.where(held == written, 0, held - exact).numpy()
                    checks.require_finite("the change to the weights", change)
                    self._learner.shift(place.start + k * _PIECE, change)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Call the closure at two sets of weights, take a step, and return the mean of its values.

        All calls start from the same state of PyTorch's, NumPy's and Python's global generators,
        so they see the same dropout. Now and then a third call repeats the second, to measure any
        other noise. Gradients are off. If the closure fails, the weights are as they were.

        Args:
            closure: Returns the loss of one minibatch, as a number or a tensor.

        Raises:
            ValueError: The loss is not one finite number.
        """
        checks.function("closure", closure)
        self._take_over_changes()
        rewind = _rewinder({tensor.device for tensor in self._tensors})
        losses: list[Any] = []

        def read(offsets: Array) -> float:
            self._write(offsets)
            if losses:
                rewind()
            losses.append(closure())  # type: ignore[misc]
            return _number(losses[-1])

        try:
            self._learner.step(read)
        finally:
            self._write(self._learner.rule.x)
        return (losses[0] + losses[1]) / 2

    def state_dict(self) -> dict[str, Any]:
        """Return a copy of the state, of tensors and numbers only, for `torch.save`."""
        memory = {name: torch.tensor(x) for name, x in self._learner.memory().items()}
        return super().state_dict() | {"learner": memory | {"origin": self._origin.clone()}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from `state_dict()`. The model's own state holds the weights, so load that too."""
        if "learner" not in state_dict:
            raise ValueError("the state is not that of a TorchOptimizer")
        saved = {name: x.cpu() for name, x in state_dict["learner"].items()}
        if (size := saved["origin"].numel()) != sum(self._sizes):
            raise ValueError(f"the state is for {size} weights, not {sum(self._sizes)}")
        super().load_state_dict(state_dict)
        self._origin = saved.pop("origin").clone()
        self._build(self._sizes)
        refill(self._learner.memory(), {name: x.numpy() for name, x in saved.items()})

    def __getstate__(self) -> dict[str, Any]:
        own = "_seed", "_origin", "_tensors", "_sizes", "_learner"
        return super().__getstate__() | {name: getattr(self, name) for name in own}


def _number(loss: Any) -> float:
    if isinstance(loss, torch.Tensor):
        if loss.numel() != 1:
            raise ValueError(f"the closure must return one loss, not shape {tuple(loss.shape)}")
        loss = loss.item()
    return checks.finite("the closure's loss", loss)


def _rewinder(devices: set[Any]) -> Callable[[], None]:
    """Return a function that puts the global random generators back to where they are now."""
    modules = {x: torch.get_device_module(x) for x in devices if x.type != "cpu"}
    on_devices = {device: module.get_rng_state(device) for device, module in modules.items()}
    states = torch.get_rng_state(), np.random.get_state(), random.getstate()  # noqa: NPY002

    def rewind() -> None:
        torch.set_rng_state(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        random.setstate(states[2])
        for device, state in on_devices.items():
            modules[device].set_rng_state(state, device)

    return rewind
