"""RecTools' SASRec network with a full softmax, fed so that it learns well in minutes on a CPU.

RecTools' own loop trains on each user's last window alone, and computes the softmax for padding too. This one
cuts whole histories into windows and skips the padding. Like dht4rec's, it shuffles events of one timestamp
and keeps a running average of the weights. Each epoch is saved, so that training can be taken up again.
"""

import numpy as np
import torch
from rectools.models.nn.item_net import IdEmbeddingsItemNet
from rectools.models.nn.transformers.net_blocks import LearnableInversePositionalEncoding
from rectools.models.nn.transformers.sasrec import SASRecTransformerLayers
from rectools.models.nn.transformers.similarity import DistanceSimilarityModule
from rectools.models.nn.transformers.torch_backbone import TransformerTorchBackbone
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

BLOCKS, HEADS = 2, 2
BATCH_EVENTS = 1024
AVERAGED_STEPS = 50
PADDING = 0
"""The network's number for an item is its index plus 1."""


class SasRec:
    def __init__(self, item_count, width, window, dropout, learning_rate):
        torch.manual_seed(0)
        self.window = window
        self.network = TransformerTorchBackbone(
            HEADS,
            dropout,
            IdEmbeddingsItemNet(width, item_count + 1, dropout),
            LearnableInversePositionalEncoding(True, window, width, use_scale_factor=True),
            SASRecTransformerLayers(BLOCKS, width, HEADS, dropout),
            DistanceSimilarityModule(),
            use_key_padding_mask=True,
        )
        for parameter in self.network.parameters():
            if parameter.dim() > 1:
                torch.nn.init.xavier_normal_(parameter)
        self.optimizer = torch.optim.Adam(self.network.parameters(), learning_rate, (0.9, 0.98), fused=True)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / AVERAGED_STEPS))

    def save(self, path):
        torch.save([part.state_dict() for part in (self.network, self.optimizer, self.average)], path)

    def load(self, path):
        for part, state in zip((self.network, self.optimizer, self.average), torch.load(path), strict=True):
            part.load_state_dict(state)

    def train_epoch(self, training, epoch):
        torch.manual_seed(epoch)
        vectors = self.network.item_model.ids_emb.weight
        for inputs, targets in _batches(training, self.window, np.random.default_rng(epoch)):
            real = inputs != PADDING
            logits = self.network.encode_sessions({"x": inputs}, vectors)[real] @ vectors.T
            self.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, targets[real]).backward()
            self.optimizer.step()
            self.average.update_parameters(self.network)

    @torch.no_grad()
    def score(self, items, ends, lengths):
        network = self.average.module.eval()
        vectors = network.item_model.ids_emb.weight
        states = vectors.new_zeros(len(ends), vectors.shape[1])
        lengths = lengths.clip(1, self.window)
        for alike in np.array_split(np.argsort(lengths), len(lengths) // 128 + 1):
            inputs = _windows(items, ends[alike], lengths[alike])
            states[alike] = network.encode_sessions({"x": inputs}, vectors)[:, -1]
        return (states @ vectors[1:].T).numpy()


def _windows(items, ends, lengths):
    """The `lengths` items before each end, padded on the left."""
    back = np.arange(lengths.max(), 0, -1)
    taken = items.take(ends[:, None] - back, mode="clip") + 1
    return torch.from_numpy(np.where(back <= lengths[:, None], taken, PADDING))


def _batches(training, window, generator):
    """Yield every step from one event to the next once, in batches of windows of like length."""
    items = training.items[
        np.lexsort((generator.random(len(training.rows)), -training.ages_ms, training.rows))
    ]
    shifts = generator.integers(window, size=training.shape[0]) * (training.lengths > window + 1)
    steps = np.flatnonzero(training.later_events > 0)
    rows, later = training.rows[steps], training.later_events[steps]
    last_steps = np.flatnonzero((later == 1) | ((later - 1 + shifts[rows]) % window == 0))
    ends, lengths = steps[last_steps] + 1, np.diff(last_steps, prepend=-1)
    order = np.lexsort((generator.random(len(lengths)), lengths))
    batch_of = lengths[order].cumsum() // BATCH_EVENTS
    for batch in generator.permutation(np.unique(batch_of)):
        chosen = order[batch_of == batch]
        yield (
            _windows(items, ends[chosen], lengths[chosen]),
            _windows(items, ends[chosen] + 1, lengths[chosen]),
        )


def scorer(folder, training, histories, settings):
    """Return a function that scores all items for a slice of the cases. The epoch before must be in `folder`."""
    epoch, shape = settings["epoch"], {name: value for name, value in settings.items() if name != "epoch"}
    model = SasRec(training.shape[1], **shape)
    before, saved = (
        folder / f"{'-'.join(map(str, shape.values()))}-{each}.pt" for each in (epoch - 1, epoch)
    )
    if saved.exists():
        model.load(saved)
    else:
        if epoch > 1:
            model.load(before)
        model.train_epoch(training, epoch)
        folder.mkdir(exist_ok=True)
        model.save(saved)
    ends = histories.lengths.cumsum()
    return lambda cases: model.score(histories.items, ends[cases], histories.lengths[cases])
