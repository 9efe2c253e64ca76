"""The next step for failures that are known only by their wording."""

_NAMESPACES = (
    "This system keeps ordinary users from making namespaces. On Ubuntu 24.04, an administrator "
    "can run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or add an AppArmor profile "
    "for the program; elsewhere, raise user.max_user_namespaces. Most containers forbid it too."
)
_UNSHARED = (
    "The engine cannot see the data folder. With Docker Desktop, add it under Settings > "
    "Resources > File sharing; with another VM, move it into your home folder."
)
_REMEDIES = {
    "RTM_NEWADDR": _NAMESPACES,
    "uid map": _NAMESPACES,
    "namespace": _NAMESPACES,
    "setgroups": _NAMESPACES,
    "Mounts denied": _UNSHARED,
    "bind source path does not exist": _UNSHARED,
    "the view is empty": _UNSHARED,
    "exec format error": "The image is for another processor. Run `earthrecord sandbox build`.",
    "no room left": "Free some space, or set TMPDIR (for Docker, its data root) to a larger disk.",
    "Permission denied: '/data'": "Let the sandbox's user read the view: `chmod -R a+rX` on it.",
}


def with_remedy(error: Exception) -> str:
    said = str(error)
    remedy = next((text for sign, text in _REMEDIES.items() if sign in said), None)
    return f"{said} {remedy}" if remedy else said
