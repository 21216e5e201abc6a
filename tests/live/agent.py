"""Runs inside a lab: takes a command a line, as JSON, and answers with what it did."""

import json
import os
import subprocess
import sys
import tempfile

print(json.dumps({name: os.environ[name] for name in ("PATH", "SLURM_CONF")}), flush=True)
for line in sys.stdin:
    asked = json.loads(line)
    status: int | None
    # Files and not pipes, so that a daemon that the command leaves running does not hold up the answer.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            status = subprocess.run(**asked, stdout=out, stderr=err, text=True, check=False).returncode
        except subprocess.TimeoutExpired:
            status = None
        out.seek(0)
        err.seek(0)
        print(json.dumps([status, *(file.read().decode(errors="replace") for file in (out, err))]), flush=True)
