"""A plain PyTorch GRU for one text column: one layer, 128 wide, with its output tied to its embedding.

The embeddings of the row's other columns are added to each input and output. It knows the words that 10 rows have.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd
import torch

WIDTH = 128
EPOCHS = 3
BATCH = 64
FEWEST_ROWS = 10
MOST_LABELS = 60
END, RARE, PAD = 0, 1, -100


def labels_of(real, twin):
    """A number for each cell, shaped (rows, columns), for both tables."""
    both = pd.concat([real, twin], ignore_index=True)
    codes, start = [], 0
    for name in both:
        is_quantity = both[name].nunique() > MOST_LABELS and pd.api.types.is_numeric_dtype(both[name])
        own = pd.factorize(pd.qcut(both[name], 10, duplicates="drop") if is_quantity else both[name])[0] + 1
        codes.append(start + own)
        start += own.max() + 1
    labels = torch.tensor(np.column_stack(codes))
    return labels[: len(real)], labels[len(real) :], start


class Network(torch.nn.Module):
    def __init__(self, words, labels):
        super().__init__()
        self.words = torch.nn.Embedding(words, WIDTH)
        self.labels = torch.nn.Embedding(labels, WIDTH)
        self.gru = torch.nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.bias = torch.nn.Parameter(torch.zeros(words))
        for table in (self.words, self.labels):
            torch.nn.init.normal_(table.weight, std=0.1)

    def forward(self, tokens, labels, state=None):
        row = self.labels(labels).sum(1, keepdim=True)
        outputs, state = self.gru(self.words(tokens) + row, state)
        return outputs + row, state

    def logits(self, outputs):
        return outputs @ self.words.weight.T + self.bias


def with_gru_text(real, twin, column):
    """The twin, with this column written anew."""
    torch.manual_seed(0)
    real = real[real[column].notna()]
    texts = [re.findall(r"\w+|[^\w\s]", text.lower()) for text in real[column]]
    holders = Counter(word for text in texts for word in set(text))
    words = ["", "", *(word for word, rows in holders.items() if rows >= FEWEST_ROWS)]
    places = {word: place for place, word in enumerate(words)}
    coded = [torch.tensor([END, *(places.get(word, RARE) for word in text), END]) for text in texts]
    labels, twin_labels, count = labels_of(real.drop(columns=column), twin.drop(columns=column))
    network = Network(len(words), count)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    batches = torch.tensor([len(text) for text in coded]).argsort().split(BATCH)  # alike in length, to pad little
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, EPOCHS * len(batches))
    for number in torch.cat([torch.randperm(len(batches)) for _ in range(EPOCHS)]):
        rows = batches[number]
        tokens = torch.nn.utils.rnn.pad_sequence([coded[row] for row in rows], batch_first=True, padding_value=PAD)
        outputs, _ = network(tokens[:, :-1].clamp(0), labels[rows])
        loss = torch.nn.functional.cross_entropy(
            network.logits(outputs).flatten(0, 1), tokens[:, 1:].flatten(), reduction="sum"
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    longest = max(map(len, coded))
    written = [text for some in twin_labels.split(512) for text in drawn(network, some, words, longest)]
    return twin.assign(**{column: pd.Series(written, index=twin.index).where(twin[column].notna())})


@torch.no_grad()
def drawn(network, labels, words, longest):
    texts = [[] for _ in labels]
    rows, tokens, state = torch.arange(len(labels)), torch.full((len(labels),), END), None
    for _ in range(longest):
        outputs, state = network(tokens[:, None], labels[rows], state)
        logits = network.logits(outputs[:, 0])
        logits[:, RARE] = -torch.inf
        running = logits.softmax(1).cumsum(1)
        tokens = torch.searchsorted(running, torch.rand(len(rows), 1) * running[:, -1:])[:, 0]
        going = tokens != END
        rows, tokens, state = rows[going], tokens[going], state[:, going]
        for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
            texts[row].append(words[token])
        if not len(rows):
            break
    return [" ".join(text) for text in texts]
