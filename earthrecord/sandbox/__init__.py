"""Offline sandboxes. A backend starts the guest server in one; `Sandbox` talks to it."""

from earthrecord.sandbox.choice import BACKENDS, choose_sandbox, start_sandbox
from earthrecord.sandbox.session import CommandResult, Sandbox
from earthrecord.sandbox.spec import Mount, Resources, SandboxSpec

__all__ = [
    "BACKENDS",
    "CommandResult",
    "Mount",
    "Resources",
    "Sandbox",
    "SandboxSpec",
    "choose_sandbox",
    "start_sandbox",
]
