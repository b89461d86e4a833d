"""What the critics expected of a stretch of real steps, against what it brought."""

import numpy as np


def value_and_return(
    value: np.ndarray,
    reward: np.ndarray,
    next_value: np.ndarray,
    terminated: np.ndarray,
    ends: np.ndarray,
    discount: float,
) -> tuple[float, float]:
    """The mean predicted value of consecutive rows, and their mean realised discounted return.

    Where a time limit or the end of the data cuts a return short, `next_value` completes it, less the
    critics' mean bias, which is solved for. An inflated critic therefore cannot vouch for itself.
    Each row is weighted by the share of its return that was really seen.
    """
    completed, unseen_share = np.empty(len(value)), np.empty(len(value))
    for row in reversed(range(len(value))):
        if ends[row] or row == len(value) - 1:
            share = 1.0 - terminated[row]
            rest = share * next_value[row]
        rest, share = reward[row] + discount * rest, discount * share
        completed[row], unseen_share[row] = rest, share
    seen = 1 - unseen_share
    bias = seen @ (value - completed) / (seen @ seen)
    predicted = float(np.average(value, weights=seen))
    return predicted, predicted - float(bias)
