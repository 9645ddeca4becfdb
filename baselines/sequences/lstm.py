"""A small LSTM, trained for a fixed number of steps on the concatenated sequences."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from baselines.sequences.base import Positions, SequenceModel, SymbolClasses
from client.formats.symbols import Sequences

BATCH_SIZE, WINDOW = 32, 24
"""A batch is WINDOW consecutive symbols from each of BATCH_SIZE streams, so it needs no padding."""
EMBEDDING, MAX_CLASSES = 48, 600
LEARNING_RATE, WEIGHT_DECAY, WARM_UP = 0.012, 0.1, 0.05
MAX_PASSES, MIN_BATCHES = 16, 100
DROPOUT_PER_PASS, MAX_DROPOUT = 0.025, 0.3
PRIMING_COUNT = 64

type State = tuple[Tensor, Tensor]


class Encoder(nn.Module):
    """Turns the symbols so far into a vector."""

    def __init__(self, symbols: int, units: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, EMBEDDING)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.lstm = nn.LSTM(EMBEDDING, units)
        self.dropout = dropout

    def forward(self, symbols: Tensor, state: State | None) -> tuple[Tensor, State]:
        vectors, (hidden, cell) = self.lstm(self._apply_dropout(self.embedding(symbols)), state)
        return self._apply_dropout(vectors), (hidden.detach(), cell.detach())

    def _apply_dropout(self, vectors: Tensor) -> Tensor:
        """One mask for all the steps of a stream."""
        return vectors * nn.functional.dropout(torch.ones_like(vectors[0]), self.dropout)

    def compute_final_state(self, sequences: Sequences, state: State | None) -> State:
        rows = [torch.tensor([sequences.alphabet, *row]) for row in sequences]
        packed = nn.utils.rnn.pack_sequence(rows, enforce_sorted=False)
        vectors = packed._replace(data=self.embedding(packed.data))
        states = state and tuple(part.expand(1, len(rows), -1) for part in state)
        return self.lstm(vectors, states)[1]


class LSTM(SequenceModel):
    def __init__(self, units: int = 128, batches: int = 2000, seed: int = 0) -> None:
        self.units, self.batches, self.seed = units, batches, seed

    def _fit(self, sequences: Sequences) -> None:
        steps = Positions(sequences)
        per_pass = len(steps.all) / (BATCH_SIZE * WINDOW)
        batches = min(self.batches, max(MIN_BATCHES, round(MAX_PASSES * per_pass)))
        passes = batches / per_pass
        dropout = min(MAX_DROPOUT, DROPOUT_PER_PASS * max(0, passes - 2))
        self.classes_ = SymbolClasses(steps, MAX_CLASSES)
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            self.reader_ = Encoder(self.alphabet_ + 1, self.units, dropout)
            self.head_ = self._build_head(sequences)
            self._optimize_weights(steps, batches)
        # In training a sequence follows another one, so a prefix starts as if it did.
        with torch.no_grad():
            hidden, cell = self.reader_.compute_final_state(sequences[:PRIMING_COUNT], None)
        self.start_ = hidden.mean(dim=1, keepdim=True), cell.mean(dim=1, keepdim=True)
        self.settings_ = f"{self.units} units, {passes:.1f} passes, dropout {dropout:.2f}"

    def _optimize_weights(self, steps: Positions, batches: int) -> None:
        weights = [*self.reader_.parameters(), *self.head_.parameters()]
        optimizer = torch.optim.AdamW(
            weights, LEARNING_RATE, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda done: min((done + 1) / (WARM_UP * batches), 1 - done / batches)
        )
        latest, state = steps.get_symbols(steps.all, -1), None
        for indices in _iter_windows(steps, batches, np.random.default_rng(self.seed)):
            vectors, state = self.reader_(torch.from_numpy(latest[indices]), state)
            flat = indices.ravel()
            loss = self._compute_loss(vectors.flatten(0, 1), flat, steps.following[flat])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1)
            optimizer.step()
            schedule.step()
        optimizer.zero_grad()

    def _build_head(self, sequences: Sequences) -> nn.Module:
        return nn.Linear(self.units, self.classes_.count)

    def _compute_loss(self, vectors: Tensor, indices: np.ndarray, targets: np.ndarray) -> Tensor:
        classes = torch.from_numpy(self.classes_.of[targets])
        return nn.functional.cross_entropy(self.head_(vectors), classes)

    @torch.no_grad()
    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        hidden, _ = self.reader_.compute_final_state(prefixes, self.start_)
        return self._compute_probabilities(hidden[0], prefixes)

    def _compute_probabilities(self, vectors: Tensor, prefixes: Sequences) -> np.ndarray:
        return self.classes_.expand_to_symbols(self.head_(vectors).softmax(dim=1).numpy())


def _iter_windows(steps: Positions, batches: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield positions by time step and stream. The sequences are reshuffled for each pass."""
    size = batches * WINDOW * BATCH_SIZE
    permutations = (rng.permutation(len(steps.first)) for _ in range(-(-size // len(steps.all))))
    order = np.concatenate([np.argsort(each[steps.row], kind="stable") for each in permutations])
    # Each stream takes its own part of every pass, so that a pass ends before the next begins.
    stream_length = max(1, len(steps.all) // BATCH_SIZE)
    order = np.resize(order, (-(-size // (stream_length * BATCH_SIZE)), BATCH_SIZE, stream_length))
    by_time = order.transpose(0, 2, 1).reshape(-1, BATCH_SIZE)
    return (by_time[batch * WINDOW : (batch + 1) * WINDOW] for batch in range(batches))
