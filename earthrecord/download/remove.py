"""Removing views that can be fetched again."""

from collections.abc import Iterable

from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.views.store import Store


def remove_views(data_dir: StrPath, views: Iterable[str]) -> None:
    """Free the space of views that `download` put in place, whole or partial."""
    store = Store(data_dir)
    fetched = {receipt.view: receipt for receipt in store.receipts() if receipt.commit}
    if isinstance(views, str):
        views = [views]
    chosen = list(dict.fromkeys(views))
    for view in chosen:
        if view not in fetched and (store.views / view).exists():
            raise InputError(f"{view} was not downloaded and could not be fetched again. It stays.")
        if view not in fetched:
            raise unknown_name_error("view", view, fetched)
    for view in chosen:
        with store.lock(fetched[view].site), store.changing(view):
            if receipt := store.receipt(view):
                store.remove(receipt)
