"""This machine as a box of its own: a real systemd, in namespaces, with its changes kept apart.

It runs no unit but those that a test adds, and has only a loopback network. Commands that are
run in it keep this machine's network, so that pip works.
"""

import os
import shutil
import subprocess

import psutil

from rig.process import Program, until

BOOT = r"""
set -eu
mount -t cgroup2 none cgroups
mkdir "cgroups/$GROUP"
echo $$ > "cgroups/$GROUP/cgroup.procs"
umount cgroups
exec unshare --cgroup --net --ipc --uts --pid --fork --kill-child --mount-proc sh -euc '
for folder in /etc /opt /var /usr/local /root; do
    mkdir -p "changes$folder" "work$folder"
    mount -t overlay -o "lowerdir=$folder,upperdir=changes$folder,workdir=work$folder" none $folder
done
rm -rf /etc/systemd/system /etc/osard /opt/osard /var/lib/osard /usr/local/share/osard
cp -r units /etc/systemd/system
cp -r "$CHECKOUT" /opt/checkout
cd /
for folder in /run /tmp /var/tmp /dev/shm; do mount -t tmpfs none $folder; done
mount --bind -o ro /proc/sys /proc/sys
mount -t sysfs -o ro none /sys
mount -t cgroup2 none /sys/fs/cgroup
[ ! -e /dev/console ] || mount --bind /dev/null /dev/console
exec env -i container=osard SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/none \
    /lib/systemd/systemd --unit=multi-user.target --log-target=null'
"""
REMOVE_GROUP = 'mount -t cgroup2 none cgroups && find "cgroups/$GROUP" -depth -type d -delete'
UNITS = {
    **{f"{name}.target": "[Unit]\n" for name in ("sysinit", "basic", "multi-user")},
    "modprobe@.service": "[Service]\nType=oneshot\nExecStart=touch /run/loaded-%i\n",
    "osard.service.d/log.conf": "[Service]\nStandardOutput=append:/var/log/osard.log\n",
}


class Box(Program):
    def __init__(self, folder, checkout):
        super().__init__(folder)
        (folder / "cgroups").mkdir()
        for name, text in UNITS.items():
            (folder / "units" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "units" / name).write_text(text)
        own = {"GROUP": f"osard-test-{os.getpid()}", "CHECKOUT": str(checkout)}
        self._options = {"cwd": folder, "env": os.environ | own}

    def start(self):
        self.spawn(["unshare", "--mount", "sh", "-c", BOOT], **self._options)

        def has_booted():
            assert self.process.poll() is None, self.log
            # Until then, what is entered is not yet the box.
            children = psutil.Process(self.process.pid).children()
            self._init = next((child for child in children if child.name() == "systemd"), None)
            return self._init and self.run("systemctl is-system-running").returncode == 0

        until(has_booted)
        return self

    def run(self, script, **variables):
        """As root, with the environment that sudo leaves and what pip needs."""
        kept = {k: v for k, v in os.environ.items() if k.startswith(("PIP_", "SSL_"))}
        path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        return subprocess.run(
            ["nsenter", "-t", str(self._init.pid), "--mount", "--pid", "sh", "-ec", script],
            env=kept | {"PATH": path, "HOME": "/root"} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def close(self):
        self.kill()
        remove = ["unshare", "--mount", "sh", "-c", REMOVE_GROUP]
        until(lambda: not subprocess.run(remove, capture_output=True, **self._options).returncode)
        shutil.rmtree(self.folder / "changes")
