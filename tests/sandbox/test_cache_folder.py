"""A built environment takes minutes to make, so its folder must never move."""

import sys
from pathlib import Path

import pytest

from earthrecord.support.places import cache_dir


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, "/home/a/.cache/earthrecord"),
        ({"XDG_CACHE_HOME": "/caches"}, "/caches/earthrecord"),
        ({"XDG_CACHE_HOME": "caches"}, "caches/earthrecord"),
        ({"XDG_CACHE_HOME": "/caches", "EARTHRECORD_CACHE": "/ours"}, "/ours"),
    ],
)
def test_the_cache_is_where_the_first_release_put_it(monkeypatch, platform, variables, folder):
    monkeypatch.delenv("EARTHRECORD_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name, value in {"HOME": "/home/a", **variables}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "platform", platform)
    assert cache_dir() == Path(folder)
