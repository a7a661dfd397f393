"""How a pass's peak grows with its rows, from traces at two small sizes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snug.torch._tracing import Block, Tracer

Terms = tuple[float, float, float]  # bytes: fixed, for each row, and for each pair of rows
ROW_GRID = np.unique(np.geomspace(1, 1 << 31, 200).round())


class Peak:
    """The highest of the sums that are alive at each op. Which op that is depends on the rows."""

    def __init__(self, moments: NDArray[np.float64]) -> None:
        highest = {int(np.argmax(moments @ (1, rows, rows * rows))) for rows in ROW_GRID}
        self.moments: list[Terms] = [tuple(moments[index].tolist()) for index in highest]

    def __call__(self, rows: int) -> float:
        return max(0, *(fixed + rows * (each + rows * pair) for fixed, each, pair in self.moments))


def is_regular(small: int, large: int) -> bool:
    return small == large or 3 * small == 2 * large or 9 * small == 4 * large


def fit(small: int, large: int, rows: int) -> Terms:
    """From an allocation's size at two thirds of `rows`, and at `rows`. One that follows the data gets the worse."""
    if 9 * small == 4 * large:
        return 0, 0, large / rows**2
    if small <= large < 1.1 * small:
        return 3 * small - 2 * large, 3 * (large - small) / rows, 0
    return 0, max(1.5 * small, large) / rows, 0


@dataclass
class Traces:
    """Of one pass over two thirds of `rows`, and over `rows`."""

    small: Tracer
    large: Tracer
    rows: int

    @property
    def aligned(self) -> bool:
        return [block.op for block in self.small.blocks] == [block.op for block in self.large.blocks]

    @property
    def regular(self) -> bool:
        pairs = zip(self.small.blocks, self.large.blocks, strict=True)
        return self.aligned and all(is_regular(small.size, large.size) for small, large in pairs)

    def terms(self) -> list[Terms]:
        """For each block of the larger. If the ops differed, only what recurs unchanged is taken to be fixed."""
        if self.aligned:
            pairs = zip(self.small.blocks, self.large.blocks, strict=True)
            return [fit(small.size, large.size, self.rows) for small, large in pairs]
        before, after = (Counter((each.op, each.size) for each in trace.blocks) for trace in (self.small, self.large))
        return [
            (each.size, 0, 0)
            if before[each.op, each.size] == after[each.op, each.size]
            else (0, each.size / self.rows, 0)
            for each in self.large.blocks
        ]

    def alive(self, blocks: list[Block], terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """[ops, 3]."""
        changes = np.zeros((self.large.ops + 2, 3))
        np.add.at(changes, [block.born for block in blocks], terms.reshape(-1, 3))
        np.subtract.at(changes, [min(block.died, self.large.ops + 1) for block in blocks], terms.reshape(-1, 3))
        return changes.cumsum(0)[:-1]

    def peaks(self, narrowed: bool = False) -> tuple[Peak, Peak]:
        """Beyond the gradients: for a whole batch, which makes them as it goes, and for a part, which adds to them."""
        blocks, terms = self.large.blocks, np.array(self.terms(), np.float64).reshape(-1, 3)
        if narrowed:
            terms[np.array([block.can_narrow for block in blocks], bool), 1:] /= 2
        moments = self.alive(blocks, terms)
        gradients = [block for weight, block in self.large.gradients.items() if weight not in self.large.sparse_weights]
        made = self.alive(gradients, np.array([(block.size, 0, 0) for block in gradients], np.float64))
        return Peak(moments + made - made[-1]), Peak(moments)
