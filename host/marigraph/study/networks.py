"""The papers' two networks, in PyTorch: CNN-BiLSTM and stacked BiLSTM."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from marigraph.study.arrays import Float32s, as_sequences
from marigraph.study.recipe import NETWORKS, NetworkSettings
from marigraph_core.errors import InputError, MarigraphError

CHUNK_ROWS = 2048  # rows forecast at a time


class BiLstm(nn.Module):
    """[convolution, ReLU,] BiLSTM layers with dropout, a ReLU layer, and one output for each lead."""

    def __init__(self, name: str, features: int, outputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.convolution = None
        if name == "cnn-bilstm":
            self.convolution = nn.Conv1d(features, settings.filters, settings.kernel, padding=settings.kernel // 2)
            features = settings.filters
        between = settings.dropout if settings.layers > 1 else 0
        width = 2 * settings.units
        self.recurrent = nn.LSTM(features, settings.units, settings.layers, dropout=between, bidirectional=True)
        self.head = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
        )

    def forward(self, batch: Tensor) -> Tensor:
        """Map (row, lag, feature) to (row, lead)."""
        if self.convolution:
            batch = self.convolution(batch.transpose(1, 2)).relu().transpose(1, 2)
        _, (final, _) = self.recurrent(batch.transpose(0, 1))
        output: Tensor = self.head(torch.cat([final[-2], final[-1]], dim=1))
        return output


class SequenceNetwork:
    """Learns targets (row, lead) from features (row, lag, feature), oldest lag first. Scale both beforehand.

    The same seed gives the same network on the same machine. A GPU is used when there is one.
    """

    def __init__(self, name: str, settings: NetworkSettings | None = None, seed: int = 0) -> None:
        if name not in NETWORKS:
            raise InputError(f"{name} is not a network: choose {' or '.join(NETWORKS)}.")
        self.name = name
        self.settings = settings or NetworkSettings()
        self.seed = seed
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.members: list[BiLstm] = []
        self.epochs: list[int] = []  # at which each member was best
        self.shape = (0, 0)  # features, outputs

    def fit(self, features: ArrayLike, targets: ArrayLike, validation: tuple[ArrayLike, ArrayLike]) -> Self:
        """Train until the error on `validation` stops falling, and keep the best epoch. NaN targets are skipped."""
        training = self._tensors(features, targets)
        held_out = self._tensors(*validation)
        self.shape = (training[0].shape[2], training[1].shape[1])
        self.members = []
        self.epochs = []
        for member in range(self.settings.members):
            with _repeatable(self.seed * 1000 + member):
                self.members.append(BiLstm(self.name, *self.shape, self.settings).to(self.device))
                self.epochs.append(self._train(self.members[-1], training, held_out))
        return self

    def predict(self, features: ArrayLike) -> Float32s:
        """Return the members' mean forecast, as (row, lead)."""
        batch = torch.tensor(as_sequences(features), device=self.device)
        if batch.shape[2] != self.shape[0]:
            raise InputError(f"This network has learnt from {self.shape[0]} features, not {batch.shape[2]}.")
        with _repeatable(self.seed):
            return torch.stack([_outputs(layers, batch) for layers in self.members]).mean(dim=0).cpu().numpy()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The weights as plain arrays, which load without running any code."""
        weights = nn.ModuleList(self.members).state_dict()
        return {"shape": np.array(self.shape), **{name: value.cpu().numpy() for name, value in weights.items()}}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Load the weights that `arrays` gave."""
        self.shape = int(arrays["shape"][0]), int(arrays["shape"][1])
        with torch.device("meta"):  # No memory is allocated until the file's weights prove to have these shapes.
            self.members = [BiLstm(self.name, *self.shape, self.settings) for _ in range(self.settings.members)]
        weights = {name: torch.tensor(value, device=self.device) for name, value in arrays.items() if name != "shape"}
        nn.ModuleList(self.members).load_state_dict(weights, assign=True)
        return self

    def _tensors(self, features: ArrayLike, targets: ArrayLike) -> tuple[Tensor, Tensor]:
        given = as_sequences(features)
        wanted = np.asarray(targets, np.float32)
        if len(given) != len(wanted):
            raise InputError(f"There are {len(given)} rows of features and {len(wanted)} targets: give one for each.")
        return torch.tensor(given, device=self.device), torch.tensor(wanted.reshape(len(given), -1), device=self.device)

    def _train(self, layers: BiLstm, training: tuple[Tensor, Tensor], held_out: tuple[Tensor, Tensor]) -> int:
        settings = self.settings
        features, targets = training
        optimiser = torch.optim.AdamW(layers.parameters(), settings.learning_rate, weight_decay=settings.l2, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.epochs)
        best_error = math.inf
        best_epoch = 0
        best_weights = None
        for epoch in range(1, settings.epochs + 1):
            layers.train()
            for rows in torch.split(torch.randperm(len(features)).to(self.device), settings.batch):
                optimiser.zero_grad()
                torch.autograd.backward(_squared_error(layers(features[rows]), targets[rows]))
                optimiser.step()
            schedule.step()
            error = _squared_error(_outputs(layers, held_out[0]), held_out[1]).item()
            if error < best_error:
                best_error = error
                best_epoch = epoch
                best_weights = copy.deepcopy(layers.state_dict())
            if epoch - best_epoch >= settings.patience:
                break
        if best_weights is None:
            raise MarigraphError("The network's training diverged: lower network.learning_rate.")
        layers.load_state_dict(best_weights)
        return best_epoch


def _squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    return torch.where(targets.isfinite(), outputs - targets.nan_to_num(), 0).square().mean()


def _outputs(layers: BiLstm, features: Tensor) -> Tensor:
    layers.eval()
    with torch.no_grad():
        return torch.cat([layers(chunk) for chunk in torch.split(features, CHUNK_ROWS)])


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seed PyTorch, and use one thread, because the order of a sum depends on the number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
