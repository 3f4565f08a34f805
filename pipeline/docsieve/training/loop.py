"""The one training loop: shared steps, early stopping, and checkpoints from which a killed run goes on exactly."""

import io
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from docsieve.errors import DocsieveError
from docsieve.progress import Report
from docsieve.store.location import Location
from docsieve.training.objective import validation_sums
from docsieve.training.process_group import ProcessGroup

CHECKPOINT_SECONDS = 90

# Until the rate has mostly fallen the weights are noisy, so such an epoch must win by more than validation's own noise.
_SETTLED, _UNSETTLED_HANDICAP = 0.75, 1.05
_TEMPERATURES = tuple(2 ** (step / 3) for step in range(10))

after_epoch: ContextVar[Callable[[int, float, float], None] | None] = ContextVar("after_epoch", default=None)
"""For a sweep to watch training. Takes the epochs done, the lowest Brier score so far and the last epoch's seconds."""


class Task(Protocol):
    """A model and its data. Rows are positions in the training or the validation split."""

    @property
    def model(self) -> nn.Module: ...

    @property
    def validation_labels(self) -> np.ndarray:
        """As `training.objective` takes them, with -1 for a class that training lacks."""

    def batches(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        """One epoch's rows, step by step. Every worker gets the same `random`, and so the same batches."""

    def losses(self, rows: np.ndarray, seed: int) -> Iterable[Tensor]:
        """The loss summed over `rows`, in as many pieces as memory needs. `seed` is the step's, on every worker."""

    def validation_logits(self, rows: np.ndarray) -> Tensor: ...


@dataclass(frozen=True)
class Plan:
    epochs: int
    patience: int | None
    seed: int
    linear_schedule: bool = False
    """Warm the learning rate up over a tenth of the steps, then lower it to zero."""
    clip: float | None = None
    """The largest norm of the gradient."""
    averaging: float = 0.0
    """When above 0, validate and keep a moving average of the weights, with this decay per step."""
    calibrated_later: bool = False
    """Score each epoch at the temperature that suits it, so that overconfidence does not count against it."""


@dataclass
class _State:
    epoch: int = 0
    step: int = 0
    loss: float = 0.0
    history: list[dict[str, float | None]] = field(default_factory=list)
    best_epoch: int = 0
    best_score: float = float("inf")
    best: list[Tensor] = field(default_factory=list)
    average: list[Tensor] = field(default_factory=list)


def fit(task: Task, optimizer: torch.optim.Optimizer, plan: Plan, folder: Location, report: Report) -> None:
    """Train the optimizer's weights and leave the best epoch's in the model. Writes `history.json` in `folder`.

    Epochs are compared by the Brier score on validation: accuracy on a few hundred texts is too coarse, and the
    log loss turns up while accuracy is still improving.
    """
    workers = ProcessGroup.current()
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    rates = [group["lr"] for group in optimizer.param_groups]
    checkpoint = folder / "checkpoint.pt"
    state = _restore(checkpoint, weights, optimizer)
    saved = time.monotonic()
    while state.epoch < plan.epochs and state.epoch - state.best_epoch < (plan.patience or plan.epochs):
        started = time.monotonic()
        batches = task.batches(np.random.default_rng([plan.seed, state.epoch]))
        task.model.train()
        for rows in batches[state.step :]:
            done, total = state.epoch * len(batches) + state.step, plan.epochs * len(batches)
            factor = min((done + 1) / (0.1 * total), (total - done) / (0.9 * total), 1) if plan.linear_schedule else 1
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            state.loss += backward(task, rows, weights, workers, seed=plan.seed * 1_000_003 + done)
            if plan.clip:
                nn.utils.clip_grad_norm_(weights, plan.clip, foreach=True)
            optimizer.step()
            if plan.averaging:
                state.average = state.average or _copy(weights)
                for average, weight in zip(state.average, weights, strict=True):
                    average.lerp_(weight.detach(), max(1 - plan.averaging, 1 / (done + 1)))
            state.step += 1
            if workers.leads:
                report(done + 1, total)
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    _save(checkpoint, state, weights, optimizer)
                    saved = time.monotonic()
        _end_epoch(task, plan, state, weights, workers, rows=sum(map(len, batches)))
        if watch := after_epoch.get():
            watch(state.epoch, state.best_score, time.monotonic() - started)
    _assign(weights, state.best)
    task.model.eval()
    if workers.leads:
        (folder / "history.json").write_json({"best_epoch": state.best_epoch, "epochs": state.history})


def discard_checkpoint(folder: Location) -> None:
    """Call once the trained model is safely written."""
    (folder / "checkpoint.pt").remove()


def backward(task: Task, rows: np.ndarray, weights: Sequence[Tensor], workers: ProcessGroup, seed: int) -> float:
    """Set the gradients of the mean loss over `rows`, of which this worker computes its share. Returns the sum."""
    torch.manual_seed(seed * workers.size + workers.rank)
    for weight in weights:
        weight.grad = None
    total = weights[0].new_zeros(())
    if len(own := workers.share(rows)):
        for loss in task.losses(own, seed):
            (loss / len(rows)).backward()
            total += loss.detach()
    workers.sum_gradients(weights)
    return _finite(workers.sum(total)).item()


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        raise DocsieveError("Training diverged: the loss is no longer a number. Lower the learning rate.")
    return values


@torch.no_grad()
def _end_epoch(task: Task, plan: Plan, state: _State, weights: list[Tensor], workers: ProcessGroup, rows: int) -> None:
    current = _copy(weights)
    _assign(weights, state.average)
    task.model.eval()
    count = len(task.validation_labels)
    temperatures = _TEMPERATURES if plan.calibrated_later else (1.0,)
    sums = weights[0].new_zeros(1 + len(temperatures))
    if len(own := workers.share(np.arange(count))):
        sums = validation_sums(task.validation_logits(own).float(), task.validation_labels[own], temperatures)
    means = _finite(workers.sum(sums) / count).tolist() if count else []
    accuracy, brier = (means[0], min(means[1:])) if means else (None, None)
    state.history.append({"loss": state.loss / rows, "brier": brier, "accuracy": accuracy})
    state.epoch, state.step, state.loss = state.epoch + 1, 0, 0.0
    if brier and plan.linear_schedule and state.epoch < _SETTLED * plan.epochs:
        brier *= _UNSETTLED_HANDICAP
    if brier is None or brier < state.best_score:
        state.best_epoch, state.best_score, state.best = state.epoch, brier or 0.0, _copy(state.average) or current
    _assign(weights, current)


def _copy(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


@torch.no_grad()
def _assign(weights: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=False):  # No values, no change.
        weight.copy_(value)


def _save(file: Location, state: _State, weights: list[Tensor], optimizer: torch.optim.Optimizer) -> None:
    with file.writing() as stream:
        torch.save({"state": asdict(state), "weights": _copy(weights), "optimizer": optimizer.state_dict()}, stream)


def _restore(file: Location, weights: list[Tensor], optimizer: torch.optim.Optimizer) -> _State:
    if not file.exists():
        return _State()
    saved = torch.load(io.BytesIO(file.read_bytes()), map_location=weights[0].device, weights_only=True)
    _assign(weights, saved["weights"])
    optimizer.load_state_dict(saved["optimizer"])
    return _State(**saved["state"])
