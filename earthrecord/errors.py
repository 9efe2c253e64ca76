"""What can go wrong, named for what the caller does about it.

EarthRecordError
├── InputError           mend a file or an argument (also a ValueError)
├── PrerequisiteError    install, download or set something
│   └── MissingDataError     a benchmark's file or view (also a FileNotFoundError)
└── Fault                our failure or a provider's: never a wrong answer; try again
"""


class EarthRecordError(Exception):
    """Base of our errors. The message names the thing, the cause and the next step."""

    @property
    def message(self) -> str:
        """The error's text, which Inspect logs in place of its repr."""
        return str(self)


class InputError(EarthRecordError, ValueError):
    """A file or an argument cannot be used as it is."""


class PrerequisiteError(EarthRecordError):
    """Something that the work needs is missing from this machine."""


class MissingDataError(PrerequisiteError, FileNotFoundError):
    """A file or a view is not in the data folder."""


class Fault(EarthRecordError):
    """The harness, a sandbox or an outside service failed."""
