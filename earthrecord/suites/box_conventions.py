"""How a model writes coordinates. The user declares that, and it is never guessed."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from earthrecord.suites.replies import NUMBER

Order = Literal["xy", "yx"]
ORDERS: tuple[Order, ...] = ("xy", "yx")
GEOCHAT_SCALE = 100
GEOCHAT_BOX = re.compile(r"\{\s*" + rf"<({NUMBER})>\s*" * 4 + rf"(?:\|\s*<({NUMBER})>\s*)?\}}")
"""As in `{<64><0><100><71>|<90>}`: two corners in hundredths, and maybe a turn in degrees."""

_FAR_MORE_IOU = 0.1
_FAR_MORE_TIMES = 1.25


class Convention(NamedTuple):
    """One way to read a box. The fields are named as the suites' options are."""

    box_scale: float | str
    box_order: Order
    box_form: str = "size"


def geochat_boxes(text: str) -> list[Any]:
    """Find the boxes in GeoChat's form, each as its four corners after its turn."""
    boxes = []
    for numbers in dict.fromkeys(GEOCHAT_BOX.findall(text)):
        x1, y1, x2, y2, degrees = values = [float(number or 0) for number in numbers]
        if max(map(abs, values)) < 1e9:
            corners = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
            cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
            centre = corners.mean(axis=0)
            boxes.append(
                ((corners - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre).round(9)
            )
    return boxes


def better_convention_notes(
    declared: Convention, others: Iterable[Convention], mean_iou: Callable[[Convention], float]
) -> list[str]:
    """Warn if the boxes would fit the references far better when read in another way."""
    ious = {convention: mean_iou(convention) for convention in dict.fromkeys([declared, *others])}
    best = max(ious, key=ious.__getitem__)
    if ious[best] < max(ious[declared] + _FAR_MORE_IOU, ious[declared] * _FAR_MORE_TIMES):
        return []
    changes = zip(Convention._fields, best, declared, strict=True)
    flags = " ".join(f"-O {name}={value}" for name, value, old in changes if value != old)
    return [
        f"The boxes seem to follow another convention. Their mean IoU is {ious[declared]:.0%}, and "
        f"would be {ious[best]:.0%} with {flags}. If that is how the model answers, add it; "
        "nothing is asked again."
    ]
