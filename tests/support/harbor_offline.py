"""Harbor's Docker environment, for a machine with no registry. It runs in Harbor's own Python.

Harbor cuts the network with a second container, whose image it must pull. Here Docker cuts it.
"""

from harbor.environments.docker import COMPOSE_NO_NETWORK_PATH
from harbor.environments.docker.docker import DockerEnvironment


class OfflineDocker(DockerEnvironment):
    @staticmethod
    def _requires_egress_control(**_):
        return False

    @property
    def capabilities(self):
        return super().capabilities.model_copy(update={"disable_internet": True})

    @property
    def _docker_compose_paths(self):
        assert self.network_policy.network_mode.value == "no-network"
        return [*super()._docker_compose_paths, COMPOSE_NO_NETWORK_PATH]
