"""A container from an image of tools/make-images, on this machine's loopback."""

import json
import subprocess
from contextlib import suppress

import psutil

from rig.process import PATIENCE_SECONDS, Program


class Container(Program):
    def __init__(self, folder, store, image, volumes, variables=None):
        super().__init__(folder)
        self._buildah = ["buildah", "--root", f"{store}/root", "--runroot", f"{store}/run"]
        self._buildah += ["--storage-driver", "overlay"]
        name = self._ask("from", "--pull-never", image).strip()
        self.image = json.loads(self._ask("inspect", name))["Docker"]["config"]
        # Given both, Buildah picks at random between the image's own volume and ours.
        for inside in volumes.keys() & self.image["Volumes"].keys():
            self._ask("config", f"--volume={inside}-", name)
        self._name, self._run = name, [*self._buildah, "run", "--isolation", "chroot"]
        self._run += [f"--volume={outside}:{inside}" for inside, outside in volumes.items()]
        self._run += [f"--env={key}={value}" for key, value in (variables or {}).items()]
        self._run += [name, "--"]

    def _ask(self, *words):
        return subprocess.check_output([*self._buildah, *words], text=True)

    def start(self, *arguments):
        self.spawn([*self._run, *self.image["Entrypoint"], *(arguments or self.image["Cmd"])])
        return self

    def execute(self, *command):
        return subprocess.run(
            [*self._run, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def output_of(self, *command):
        done = self.execute(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def check_health(self):
        assert self.process.poll() is None, self.log
        return self.execute(*self.image["Healthcheck"]["Test"][1:])

    def _inside(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def daemon(self):
        """Buildah's own processes repeat its arguments, so it is told by its program."""
        return next(each for each in self._inside() if each.cmdline()[0].startswith("/opt/osard"))

    def stop(self):
        self.daemon.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def close(self):
        if self.process and self.process.poll() is None:
            for each in self._inside():
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        self.kill()
        self._ask("rm", self._name)
