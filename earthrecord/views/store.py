"""Views that we put in place, and what is known of each.

Their files lie in `views/.store` under random names, because a sandbox's mount table shows the
path of /data, and `site-1-altered` would give the control away. `views/<name>` is a link, made
last, so a view that has its name is whole.
"""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

from filelock import BaseFileLock, FileLock, SoftFileLease
from pydantic import BaseModel, Field, ValidationError

from earthrecord.errors import Fault, InputError
from earthrecord.support.files import StrPath, lacks_links, write_whole
from earthrecord.views.checksums import (
    Checksums,
    FileStates,
    digest,
    is_clutter,
    parse_checksums,
    scan,
    signature,
    without_clutter,
)
from earthrecord.views.disguise import equalize_links_and_owners, mark_used, tidy_folders

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)
_LEASE_S = 120.0
"""Longer than the minute for which NFS may show a file's old time."""


class _Stored(BaseModel, frozen=True):
    format: Literal[1] = 1


Stored = TypeVar("Stored", bound=_Stored)


class Pin(_Stored, frozen=True):
    """The dataset that a data folder holds."""

    source: str
    """A hub repository, or a folder's absolute path."""
    commit: str
    metadata: dict[str, str]
    """The SHA-256 of questions.jsonl and of references.jsonl."""


class Receipt(_Stored, frozen=True):
    """What the store knows of one view. Its fields are the keys of a JSON file."""

    view: str
    site: str
    """The view whose bytes it shares. A site view names itself."""
    folder: str = Field(default_factory=lambda: secrets.token_hex(8), pattern="^[0-9a-f]{16}$")
    commit: str | None = None
    """None for a view made here."""
    hashed: bool = False
    """Whether each file that is marked as verified was found to have its listed hash."""
    was_whole: bool = False
    """It once had its name, so its archive is read only for files that it lacks."""
    in_place: bool = False
    """It lies at `views/<name>` itself, on a file system that has no symbolic links."""
    sha256: str | None = None
    """The hash of its checksum list. None until it is whole."""
    signature: str | None = None
    """The hash of its files' names, sizes and times when it became whole."""
    borrowed_bytes: int | None = None
    """The space that a study under `--max-disk` has reserved for it."""

    @property
    def is_temporary(self) -> bool:
        """Whether a study fetched it under `--max-disk`. Only such a view is ever freed."""
        return bool(self.borrowed_bytes)


class Store:
    """A data folder's views, with their receipts, checksum lists and locks.

    Opening it writes nothing. Whoever changes a view holds its site's lock.
    """

    def __init__(self, data_dir: StrPath) -> None:
        self.data_dir = Path(data_dir)
        self.views = self.data_dir / "views"
        self.root = self.views / ".store"
        self._leases: dict[str, SoftFileLease] = {}

    def pin(self) -> Pin | None:
        """Read which dataset and commit the data folder holds, if it was downloaded."""
        return _read_model(Pin, self.data_dir / "source.json")

    def set_pin(self, pin: Pin) -> None:
        write_whole(self.data_dir / "source.json", pin.model_dump_json(indent=1) + "\n")

    def receipt(self, view: str) -> Receipt | None:
        """Read a view's receipt, if it has one."""
        return _read_model(Receipt, self._receipt_path(view))

    def holds(self, folder: Path) -> bool:
        """Say whether the folder, or where it leads, lies in the store under a random name."""
        return folder.resolve().parent == (self.root / "files").resolve()

    def receipts(self) -> list[Receipt]:
        """Read the receipts of all views, whole or partial."""
        paths = sorted(self.root.glob("receipts/[!.]*.json"))
        return [receipt for path in paths if (receipt := _read_model(Receipt, path))]

    def save(self, receipt: Receipt, **changes: object) -> Receipt:
        """Write a receipt with some fields changed, and return the new one."""
        receipt = receipt.model_copy(update=changes)
        # A flush would wait for all the data written so far, and a lost receipt is made again.
        text = receipt.model_dump_json(indent=1) + "\n"
        write_whole(self._receipt_path(receipt.view), text, flush=False)
        return receipt

    def list_path(self, view: str) -> Path:
        """Name the file that holds a view's checksum list."""
        return self.root / "checksums" / f"{view}.jsonl.gz"

    def index_path(self, view: str) -> Path:
        """Name the file that says where in its archive each file of a view lies."""
        return self.root / "index" / f"{view}.jsonl"

    def made_path(self, view: str) -> Path:
        """Name the file that says what each file of a built view was made from."""
        return self.root / "made" / f"{view}.json"

    def drafts(self, site: str) -> Path:
        """Name the folder in which a site's files are written before they are verified."""
        return self.root / "drafts" / site

    def checksums(self, view: str) -> Checksums | None:
        """Read a view's checksum list, if the store has it."""
        path = self.list_path(view)
        packed = _read_bytes(path)
        return parse_checksums(packed, str(path)) if packed else None

    def folder(self, receipt: Receipt) -> Path:
        """Find the folder that holds a view's files."""
        named = self.views / receipt.view
        return named if receipt.in_place and named.is_dir() else self._folder_in_store(receipt)

    def installed(self, view: str) -> Receipt | None:
        """Return the view's receipt, if `views/<view>` is the folder that it describes."""
        receipt = self.receipt(view)
        with suppress(OSError):
            if receipt and (self.views / view).samefile(self.folder(receipt)):
                return receipt
        return None

    def files(self, view: str, folder: Path) -> FileStates:
        """Scan a view's folder, leaving out the files from macOS that its list does not name."""
        states = scan(folder)
        if any(map(is_clutter, states)):  # only then is the list worth reading
            return without_clutter(states, self.checksums(view) or ())
        return states

    def is_intact(self, receipt: Receipt) -> bool:
        """Say whether no file has been added, removed or written since the view became whole."""
        return receipt.signature == signature(self.files(receipt.view, self.folder(receipt)))

    def mark_used(self, site: str) -> None:
        """Renew the access times of a site and all its pairs, which share files."""
        # A read-only folder, a view that is being removed or a damaged receipt stops no run.
        with suppress(OSError, InputError):
            receipts = self._site_receipts(site)
            mark_used(self._folders(receipts))
            for receipt in receipts:
                for path in (self.list_path, self.index_path, self.made_path):
                    with suppress(FileNotFoundError):
                        os.utime(path(receipt.view))

    def is_foreign(self, view: str) -> bool:
        """Say whether a view is someone's own link, mount or folder, which we must not change."""
        named = self.views / view
        if not named.is_dir() or self.installed(view) or self.holds(named):
            return False
        return (
            named.is_symlink() or named.is_mount() or os.geteuid() not in (0, named.stat().st_uid)
        )

    def withdraw(self, view: str, site: str) -> Receipt:
        """Take the view's name away, and give it a folder in the store to be worked on."""
        named = self.views / view
        receipt = self.receipt(view) or Receipt(view=view, site=site)
        if named.is_dir() and self.holds(named) and not self.installed(view):
            receipt = Receipt(view=view, site=site, folder=named.resolve().name, was_whole=True)
        is_folder = named.is_dir() and not named.is_symlink()
        if is_folder and not receipt.in_place:
            receipt = receipt.model_copy(update={"hashed": False, "was_whole": True})
        receipt = self.save(receipt, site=site, sha256=None, signature=None)
        stored = self._folder_in_store(receipt)
        stored.parent.mkdir(exist_ok=True)
        if is_folder:
            shutil.rmtree(stored, ignore_errors=True)
            named.rename(stored)
        else:
            if named.is_symlink():
                named.unlink()
            stored.mkdir(exist_ok=True)
        if receipt.in_place:
            receipt = self.save(receipt, in_place=False)
        return receipt

    def publish(self, receipt: Receipt, checksums: Checksums) -> None:
        """Give its name to a view whose files are all there and marked as verified."""
        stored, named = self._folder_in_store(receipt), self.views / receipt.view
        tidy_folders(stored)
        self._equalize(receipt.site)
        states = without_clutter(scan(stored), checksums)
        receipt = self.save(
            receipt, was_whole=True, sha256=digest(checksums), signature=signature(states)
        )
        try:
            named.symlink_to(stored.relative_to(self.views))
        except OSError as error:
            if not lacks_links(error):
                raise
            self.save(receipt, in_place=True)
            stored.rename(named)

    def remove(self, receipt: Receipt) -> None:
        """Remove a view's files and all that the store keeps about it."""
        if self.installed(receipt.view):
            receipt = self.withdraw(receipt.view, receipt.site)
        if self._folder_in_store(receipt).exists():
            shutil.rmtree(self._folder_in_store(receipt))
        self._equalize(receipt.site)
        for path in (self.index_path, self.made_path, self.list_path, self._receipt_path):
            path(receipt.view).unlink(missing_ok=True)

    def lock(self, site: str = ".pin") -> BaseFileLock:
        """Make a site's lock: the kernel's, or without those a file that its holder renews."""
        if self._has_locks:
            return FileLock(self.root / "locks" / f"{site}.lock")
        # The same object for each try, since it times how long a lease has not been renewed.
        lease = SoftFileLease(self.root / "locks" / f"{site}.lease", lease_duration=_LEASE_S)
        return self._leases.setdefault(site, lease)

    @cached_property
    def _has_locks(self) -> bool:
        probe = self.root / "locks" / ".probe"
        probe.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(probe, os.O_RDONLY | os.O_CREAT, 0o666), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                return False
        return True

    @contextmanager
    def using(self, view: str) -> Iterator[None]:
        """Keep the view from being changed or removed. Any number of processes may."""
        with ExitStack() as stack:
            # A read-only folder, or one without locks, can still be read.
            with suppress(OSError):
                fcntl.flock(stack.enter_context(self._use_path(view).open("rb")), fcntl.LOCK_SH)
            yield

    @contextmanager
    def changing(self, view: str) -> Iterator[None]:
        """Keep others from using the view meanwhile. Raise Fault if a study is using it."""
        self._use_path(view).parent.mkdir(parents=True, exist_ok=True)
        with self._use_path(view).open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Fault(f"A study is using {view}. Try again when it has ended.") from None
            except OSError:
                pass  # a file system without locks
            yield

    def _equalize(self, site: str) -> None:
        equalize_links_and_owners(
            self._folders(self._site_receipts(site)), self.root / "spare" / site
        )

    def _site_receipts(self, site: str) -> list[Receipt]:
        """Read the receipts of a site and of its pairs, in that order."""
        receipts = [receipt for receipt in self.receipts() if receipt.site == site]
        return sorted(receipts, key=lambda receipt: receipt.view != site)

    def _folders(self, receipts: list[Receipt]) -> list[Path]:
        return [folder for folder in map(self.folder, receipts) if folder.exists()]

    def _folder_in_store(self, receipt: Receipt) -> Path:
        return self.root / "files" / receipt.folder

    def _receipt_path(self, view: str) -> Path:
        return self.root / "receipts" / f"{view}.json"

    def _use_path(self, view: str) -> Path:
        return self.root / "locks" / f"{view}.use"


def _read_bytes(path: Path) -> bytes:
    """Read a file. One that is missing counts as empty, as a power cut may also leave it."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _read_model(model: type[Stored], path: Path) -> Stored | None:
    content = _read_bytes(path)
    try:
        return model.model_validate_json(content) if content else None
    except ValidationError:
        raise InputError(
            f"{path} is damaged, or a newer earthrecord wrote it. Upgrade, or move it away."
        ) from None
