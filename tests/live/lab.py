"""A running lab, driven from outside, with the sfit under test on its PATH."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELEASE = "24.11"
LAB_ROOT = Path(os.environ.get("SLURMLAB_CACHE", Path.home() / ".cache/slurmlab")) / RELEASE
USERS = {"root": 0, "alice": 2001, "bob": 2002}
PATIENCE = 240  # seconds for anything; only a failing test waits that long


class Lab:
    """A controller for one site. `home` is the users' home and working folder, and is the same on the host."""

    def __init__(self, site: str | Path, *, slurmd: bool = False, conf: str = "", files: dict[str, str] | None = None):
        """`site` is a folder, or its name in sites/ or among the recorded sites. `conf` and `files` add to it."""
        self.home = Path(tempfile.mkdtemp(prefix="sfit-live-", dir="/tmp"))
        self.home.chmod(0o777)
        self.site = self.home / "site"
        folders = (HERE / "sites" / site, ROOT / "tests/conformance/sites" / site)
        shutil.copytree(next(filter(Path.exists, folders)), self.site, copy_function=shutil.copyfile)
        for name, text in {"slurm.conf": (self.site / "slurm.conf").read_text() + conf, **(files or {})}.items():
            (self.site / name).write_text(text)
        (self.home / "bin").mkdir()
        shutil.copy(os.environ.get("SFIT", ROOT / "target/debug/sfit"), self.home / "bin/sfit")

        lab = [sys.executable, str(ROOT / "tests/conformance/slurmlab.py"), *["--slurmd"] * slurmd, "shell", RELEASE]
        command = [*lab, str(self.site), "python3", "-c", (HERE / "agent.py").read_text()]
        self.process = subprocess.Popen(command, cwd=self.home, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.env: dict[str, str] = self.receive()
        self.env |= {"HOME": str(self.home), "PATH": f"{self.home}/bin:{self.env['PATH']}", "LANG": "C.UTF-8"}
        #: The controller's own folder, with its slurm.conf and its logs.
        self.etc = Path(self.env["SLURM_CONF"]).parent

    def receive(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, "the lab has ended"
        return json.loads(line)

    def stop(self) -> None:
        self.process.communicate(timeout=PATIENCE)
        shutil.rmtree(self.home, ignore_errors=True)

    def run(
        self, command: str, *, user: str = "alice", input: str = "", env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs a line of bash in the lab."""
        assert self.process.stdin
        uid, variables = USERS[user], self.env | {"USER": user} | (env or {})
        asked = {"args": ["bash", "-c", command], "input": input, "env": variables, "timeout": PATIENCE}
        self.process.stdin.write(json.dumps(asked | {"user": uid, "group": uid, "extra_groups": []}).encode() + b"\n")
        self.process.stdin.flush()
        status, out, err = self.receive()
        assert status is not None, f"`{command}` did not end:\n{out}{err}"
        return subprocess.CompletedProcess(command, status, out, err)

    def must(self, command: str, **options: Any) -> str:
        """What a command prints. It has to succeed."""
        done = self.run(command, **options)
        assert done.returncode == 0, f"`{command}` exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def submit(self, command: str, **options: Any) -> str:
        """The id of the job that a command queues."""
        said = self.must(command, **options)
        match = re.fullmatch(r"(?:Submitted batch job )?(\d+)\n", said)
        assert match, said
        return match[1]

    def job(self, job: str) -> dict[str, str]:
        """The fields of `scontrol show job`."""
        return dict(re.findall(r"(\S+?)=(\S*)", self.must(f"scontrol show job {job}", user="root")))

    def started(self, job: str) -> dict[str, str]:
        """The same, once the job has its nodes."""
        self.wait_for(lambda: self.job(job)["JobState"] in ("CONFIGURING", "RUNNING"), f"job {job} to start")
        return self.job(job)

    def queue(self) -> list[str]:
        return self.must("squeue -aho %i", user="root").split()

    def cancel_all(self) -> None:
        def is_empty() -> bool:
            return not self.must("squeue -aho %A | xargs -r scancel -s KILL; squeue -ah", user="root")

        self.wait_for(is_empty, "the queue to empty")

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(0.2)


def install_clients() -> str:
    """Installs the pipeline tools for the lab's Python, once, and returns their PYTHONPATH in the lab."""
    requirements = HERE / "clients/requirements.txt"
    inside = f"opt/clients-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}"
    if not (LAB_ROOT / inside).exists():
        partial = Path(tempfile.mkdtemp(dir=LAB_ROOT / "opt"))
        partial.chmod(0o755)
        version = (LAB_ROOT / "usr/bin/python3").readlink().name.removeprefix("python")
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--python-version", version]
        subprocess.run([*pip, "--target", partial, "-r", requirements], check=True)
        # Some packages carry files that are not valid Python.
        compile_all = ["python3", "-m", "compileall", "-qq", "-j0", "-x", "/tests/", f"/opt/{partial.name}"]
        subprocess.run(["chroot", LAB_ROOT, *compile_all], check=False)
        partial.rename(LAB_ROOT / inside)
    return f"/{inside}"
