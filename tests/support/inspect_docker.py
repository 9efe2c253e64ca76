"""A sandbox for inspect-harbor on the `docker` command. Inspect's own needs Docker 24."""

from pathlib import PurePosixPath

from inspect_ai.util import ComposeConfig, SandboxEnvironment, sandboxenv, subprocess

NAME = "plain_docker"


@sandboxenv(name=NAME)
class PlainDocker(SandboxEnvironment):
    def __init__(self, container):
        super().__init__()
        self.container = container

    @classmethod
    def is_docker_compatible(cls):
        return True

    @classmethod
    def config_deserialize(cls, config):
        return ComposeConfig(**config)

    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        (service,) = config.services.values()
        command = ["docker", "run", "--detach", "--network", service.network_mode, service.image]
        return {"default": cls((await subprocess(command)).stdout.strip())}

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        await subprocess(
            ["docker", "rm", "--force", environments["default"].as_type(cls).container]
        )

    async def exec(self, cmd, input=None, cwd=None, env=None, user=None, timeout=None, *_, **__):
        flags = [f"--env={name}={value}" for name, value in (env or {}).items()]
        flags += [
            f"--{name}={value}" for name, value in (("user", user), ("workdir", cwd)) if value
        ]
        command = ["docker", "exec", "--interactive", *flags, self.container, *cmd]
        return await subprocess(command, input=input or "", timeout=timeout)

    async def write_file(self, file, contents, **_):
        await self.exec(["mkdir", "-p", str(PurePosixPath(file).parent)])
        assert (await self.exec(["tee", file], input=contents)).success

    async def read_file(self, file, text=True, **_):
        result = await self.exec(["cat", file])
        if not result.success:
            raise FileNotFoundError(file)
        return result.stdout if text else result.stdout.encode()
