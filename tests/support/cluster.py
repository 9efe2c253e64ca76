"""A real Dask scheduler and worker processes, on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager

from distributed import Client, LocalCluster

from support.command import eventually


class Cluster:
    def __init__(self, client, folder):
        self.client, self.address, self._folder = client, client.scheduler.address, folder
        self.workers = {}

    def add_worker(self, name, slots=2, **env):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--nthreads", "1", "--name", name]
        command += ["--dashboard-address", "127.0.0.1:0", "--resources", f"sandboxes={slots}"]
        with (self._folder / f"{name}.log").open("w") as log:
            environ = os.environ | {key: str(value) for key, value in env.items()}
            self.workers[name] = subprocess.Popen(command, env=environ, stdout=log, stderr=log)

    def addresses(self):
        """By name, once every living worker has come."""
        living = sum(process.poll() is None for process in self.workers.values())
        eventually(lambda: len(self.client.nthreads()) == living)
        return {
            name: address
            for address, name in self.client.run(lambda dask_worker: dask_worker.name).items()
        }


@contextmanager
def running_cluster(folder):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=0, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        cluster = Cluster(client, folder)
        try:
            yield cluster
        finally:
            for process in cluster.workers.values():
                process.kill()
                process.wait()
