"""Golden and real data that lie beside the checkout and are never committed."""

from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED_DATA = CHECKOUT.parent / "shared" / "data"


def shared(path):
    if not (SHARED_DATA / path).exists():
        pytest.skip(f"shared/data/{path} is not beside the checkout")
    return SHARED_DATA / path
