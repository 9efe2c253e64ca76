"""The reward for training: the published verdict, without the ways to be right for nothing."""

from earthrecord.scoring.conclusion import Reference, as_object, conclusion_fields, is_right


def reward(reference: Reference, answer: object) -> float:
    """Give 1 for a right answer that states its conclusion, and otherwise 0.

    The published `recovered` rule reads a missing value as "not recovered". Here that earns 0.
    """
    values = [as_object(answer).get(name) for name in conclusion_fields(reference)]
    return float(None not in values and is_right(reference, answer))
