"""How often each pair of rows shares a cluster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpmx._errors import ModelError
from rpmx._values import Floats

MAX_ROWS = 16_000
# Rows are compared in blocks of about this many words, which stay in the processor's cache.
_BLOCK_WORDS = 2**15


def coclustering(labels: NDArray[np.integer[Any]]) -> Floats:
    """The share of draws in which two rows have one label, from non-negative labels by (chain, draw, row)."""
    rows = labels.shape[-1]
    if rows > MAX_ROWS:
        raise ModelError(
            f"The co-clustering matrix of {rows:,} rows would take {8e-9 * rows**2:,.1f} GB, and the limit is "
            f"{MAX_ROWS:,} rows. Use partition(), or plot.coclustering(), which shows a subset of the rows."
        )
    draws = labels.reshape(-1, rows)
    words, bits = -(-len(draws) // 64), max(int(draws.max()).bit_length(), 1)
    # A word holds one binary digit of a row's label in 64 draws, so one operation compares them all.
    planes = np.zeros((bits, rows, 8 * words), dtype=np.uint8)
    for word in range(words):
        for bit in range(bits):
            packed = np.packbits(draws[64 * word : 64 * (word + 1)].T & (1 << bit), axis=1)
            planes[bit, :, 8 * word : 8 * word + packed.shape[1]] = packed
    digits, shares, step = planes.view(np.uint64), np.empty((rows, rows)), max(_BLOCK_WORDS // words, 1)
    for start in range(0, rows, step):
        block = slice(start, start + step)
        for row in range(start, rows):
            apart = digits[0, block] ^ digits[0, row]
            for plane in digits[1:]:
                apart |= plane[block] ^ plane[row]
            shares[row, block] = (len(draws) - np.bitwise_count(apart).sum(axis=1)) / len(draws)
        shares[block, start + step :] = shares[start + step :, block].T
    return shares
