"""sfit as a user on a cluster in service, with the scripts that measure its accuracy there."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import RELEASE, ROOT, Lab

SCRIPTS = ROOT / "tests/conformance"


def test_a_short_trial() -> None:
    with tempfile.TemporaryDirectory(prefix="sfit-trial-", dir="/tmp") as folder:
        work = Path(folder)
        work.chmod(0o755)
        sfit = shutil.copy(os.environ.get("SFIT", ROOT / "target/debug/sfit"), work / "sfit")
        for seed, kinds in (("1", ["queue", "reservations"]), ("2", ["preemption", "hetjobs"])):
            subprocess.run([sys.executable, SCRIPTS / "invent.py", seed, work / seed, *kinds, "--cases=12"], check=True)
        need = ["--need", "verdict=100", "no-alarm=100", "allocation=100", "firm=100", "start=80"]
        trial = subprocess.run([sys.executable, SCRIPTS / "trial.py", sfit, RELEASE, work / "1", work / "2", *need], check=False)
        assert trial.returncode == 0


def test_maintenance_shows_without_now_and_a_comment_forges_no_job() -> None:
    lab = Lab("story-queue-order")
    try:
        lab.must("scontrol create reservation start=now+2hours duration=60 user=root nodes=ALL flags=maint,ignore_jobs", user="root")
        for _ in ("from the cluster", "from the cache"):
            said = lab.must("sfit check -p small_jobs -t 180")
            assert "would run into maintenance" in said and "in 3 hours" in said, said
        assert "would run into maintenance" in lab.run("sfit sbatch -p small_jobs -t 180 --wrap true").stderr

        job = lab.submit("sbatch -H -p small_jobs --wrap true", user="bob")
        record = lab.must(f"scontrol show job {job}").replace(f"JobId={job}", "JobId=999").partition("   Command=")[0]
        lab.submit('sbatch -H -p small_jobs --wrap true --comment="$FORGED"', user="bob", env={"FORGED": f"\n\n{record}"})
        assert "JobId=999" in lab.must("scontrol show jobs")
        assert "there is no job `999`" in lab.run("sfit why 999").stderr
    finally:
        lab.stop()
