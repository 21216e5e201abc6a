"""The package gives the command's answers, and an error with the cause for bad input."""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import sfit

SCRIPT = "#!/bin/sh\n#SBATCH -p gpu --gpus=1\n#SBATCH --mem=400G\nsrun true\n"
REQUESTS = ["", "-n 64 --mem=8G", "-p gpu --gpus=1 --mem=400G", "--tme=5", "-n 2 : -n 4", "-p batch,bigmem", "job.sh"]


def command(*words: str) -> str:
    return subprocess.run(["sfit", "check", "--site=demo", *words], capture_output=True, text=True).stdout


def assert_has_every_key(record: Any, wanted: dict[str, Any]) -> None:
    for name, value in wanted.items():
        found = getattr(record, "from_" if name == "from" else name)
        for part, plain in zip(found, value, strict=True) if isinstance(value, list) else [(found, value)]:
            if hasattr(part, "to_dict"):
                assert_has_every_key(part, plain)
            else:
                assert part == plain


@pytest.mark.parametrize("words", REQUESTS)
def test_a_report_is_the_commands(words: str, capsys: pytest.CaptureFixture[str]) -> None:
    Path("job.sh").write_text(SCRIPT)
    report = sfit.check(words.split(), site="demo")
    print(report)
    assert capsys.readouterr().out == report.text == command(*words.split())
    wanted = json.loads(command("--format=json", *words.split()))
    assert report.to_dict() == wanted | {"text": report.text}
    assert_has_every_key(report, wanted)
    assert pickle.loads(pickle.dumps(report)) == report


def test_the_words_may_start_with_the_command(checker: sfit.Checker) -> None:
    assert checker.check("sbatch -n 4") == checker.check("-n 4")
    assert checker.check("srun -n 4 hostname") == checker.check("-n 4 hostname", command="srun")


def test_what_json_leaves_out_is_empty(checker: sfit.Checker) -> None:
    report = checker.check()
    assert (report.verdict, report.fixes, report.error, report.as_written) == ("runs", [], None, None)
    [cause] = checker.check("--tme=5").diagnostics
    assert (cause.numbers, cause.as_written, cause.nodes) == ({}, False, [])


def test_a_script_is_text_bytes_or_a_path(checker: sfit.Checker) -> None:
    Path("job.sh").write_text(SCRIPT)
    report = checker.check(script=SCRIPT)
    assert report.diagnostics[0].code == "too-much-memory"
    assert report == checker.check(script=SCRIPT.encode()) == checker.check(script=Path("job.sh"))
    assert checker.check(Path("job.sh")) == checker.check(["job.sh"])
    with pytest.raises(sfit.InvalidRequest, match=re.escape("give `Path('job.sh')`")):
        checker.check(script="job.sh")
    assert checker.check(["job.sh"], script="#!/bin/sh\ntrue\n").verdict == "runs"
    Path("job.sh").write_bytes(SCRIPT.replace("\n", "\r\n").encode())
    assert checker.check(script=Path("job.sh")).diagnostics[0].code == "dos-line-breaks"
    assert checker.check(script=b"#!/bin/sh\n# caf\xe9\ntrue\n").verdict == "runs"


def test_a_named_script_is_found_from_the_present_folder(checker: sfit.Checker) -> None:
    os.mkdir("jobs")
    Path("jobs/job.sh").write_text(SCRIPT)
    assert checker.check(["job.sh"], work_dir="jobs").verdict == "refused"
    os.chdir("jobs")
    assert "job.sh:3" in str(checker.check([Path("job.sh")]))


def test_variables_count_as_they_do_for_sbatch(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("SBATCH_PARTITION", "bigmem")
    inherited, replaced = sfit.check(site="demo").allocation, sfit.check(site="demo", env={}).allocation
    assert inherited and replaced and (inherited.partition, replaced.partition) == ("bigmem", "batch")


def test_options_and_keys_reach_sfit(checker: sfit.Checker) -> None:
    report = sfit.check("-n 64 --mem=8G", site="demo", slurm="24.11", no_adjust=True, id=[7])
    assert (report.verdict, report.slurm[:5], report.id) == ("refused", "24.11", [7])
    assert report.fixes
    assert sfit.check(site="demo", policy=["require-time"]).verdict == "refused"
    assert checker.check("--pty -c 4 bash", command="srun").verdict == "runs"
    job = {"tasks": 2, "environment": ["A=1"], "current_working_directory": "/tmp"}
    allocation = checker.check(script="#!/bin/sh\ntrue\n", job=job).allocation
    assert allocation and allocation.tasks == 2


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"args": ["-n", 4]}, "`args` must be a list of strings"),
        ({"args": "-J 'open"}, "No closing quotation"),
        ({"args": [object()]}, "JSON cannot hold <object"),
        ({"args": ["lost.sh"]}, "lost.sh`: No such file"),
        ({"args": ["/dev/stdin"]}, "`/dev/stdin` is not a plain file"),
        ({"args": ["--help"]}, "no job to check"),
        ({"script": Path("lost.sh")}, "No such file or directory: 'lost.sh'"),
        ({"script": "x" * (33 << 20)}, "longer than 32 MiB"),
        ({"scrpt": ""}, "did you mean `script`"),
    ],
)
def test_a_bad_request_raises_and_spares_the_checker(checker: sfit.Checker, keywords: Any, cause: str) -> None:
    with pytest.raises(sfit.InvalidRequest, match=re.escape(cause)):
        checker.check(**keywords)
    with pytest.raises(sfit.InvalidRequest, match=rf"requests\[1\]: .*{re.escape(cause)}"):
        checker.check_many([["-n1"], keywords, ["-n2"]])
    assert checker.check(id=3).id == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"site": "nowhere"}, "nowhere"),
        ({"site": "demo", "slurm": "new"}, "--slurm"),
        ({"site": "demo", "policy": Path("bad.lua")}, "bad.lua:1"),
        ({"site": "demo", "timeout": -1}, "`timeout` must be above 0"),
        ({"program": "/no/sfit"}, "cannot run `/no/sfit`"),
    ],
)
def test_bad_options_raise_at_once(options: Any, cause: str) -> None:
    Path("bad.lua").write_text("not Lua")
    with pytest.raises(sfit.Error, match=cause):
        sfit.Checker(**options)


def test_a_missing_program_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(sfit.Error, match="cannot find the `sfit` program"):
        sfit.check()


def test_the_options_are_the_commands() -> None:
    shared = subprocess.check_output(["sfit", "filter", "--help"], text=True).split("Shared options:")[1]
    names = {name.replace("-", "_") for name in re.findall(r"(?m)^ +--([a-z-]+)", shared)}
    assert names == sfit.Options.__annotations__.keys() - {"program", "timeout"}
    with pytest.raises(TypeError, match="no option `sight`"):
        sfit.Checker(sight="demo")  # type: ignore[call-arg]
    with pytest.raises(TypeError, match="no option `sight`"):
        sfit.check(sight="demo")  # type: ignore[call-arg]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_print_what_it_says(page: str) -> None:
    text = (Path(__file__).parents[2] / page).read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    promised = re.findall(r"(?m)^ *print\(.*  # (.*)", code)
    assert promised and [line for line in said.splitlines() if line in promised] == promised
