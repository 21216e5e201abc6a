"""Each way to install sfit gives a binary that works far from the checkout. They build what is committed."""

import os
import subprocess
import sys
import tarfile

import pytest
from lab import ROOT

# Debug builds in one folder, to compile the dependencies once.
ENV = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/install-tests")}


def must(*argv, cwd, env=ENV):
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    must("git", "clone", "-q", ROOT, folder, cwd=ROOT)
    return folder


def assert_works(sfit, folder):
    """With the demo site and a shipped policy, which must both be inside it."""
    words = ["check", "--site", "demo", "--policy", "require-time", "-t", "10", "-n", "64", "--mem=8G"]
    assert "refused as written, runs adjusted" in must(sfit, *words, cwd=folder, env={})


def assert_imports(python, folder, **env):
    """The package finds its own binary, with none on PATH, and says that it is typed."""
    code = "import os, sfit; print(sfit.check('-n 64 --mem=8G', site='demo'), os.listdir(*sfit.__path__))"
    said = must(python, "-c", code, cwd=folder, env=env | {"PATH": "/nowhere"})
    assert said.startswith("refused as written, runs adjusted") and "'py.typed'" in said


def test_the_readme_starts_a_new_user(clone, tmp_path):
    """Its commands as they stand, but for debug builds, and without the tests that have already run."""
    block = (clone / "README.md").read_text().split("```sh\n")[1].split("```")[0]
    try_it, install, test = block.splitlines()
    assert "runs adjusted" in must("sh", "-c", try_it.replace("--release", ""), cwd=clone)
    must("sh", "-c", install.replace("install", f"install --debug --root {tmp_path}", 1), cwd=clone)
    assert_works(tmp_path / "bin/sfit", tmp_path)
    assert test.startswith("cargo test ")


def test_cargo_installs_from_a_git_url(clone, tmp_path):
    must("cargo", "install", "--locked", "--debug", "--root", tmp_path, "--git", clone.as_uri(), "sfit", cwd=tmp_path)
    assert_works(tmp_path / "bin/sfit", tmp_path)


def test_cargo_installs_from_the_package(clone, tmp_path):
    must("cargo", "package", "--locked", "--no-verify", "--target-dir", tmp_path, cwd=clone)
    with tarfile.open(*tmp_path.glob("package/*.crate")) as crate:
        # With the package's own fixed dates, cargo would take an earlier build for current.
        crate.extractall(tmp_path / "source", filter=lambda file, _: file.replace(mtime=None))
    [source] = (tmp_path / "source").iterdir()
    must("cargo", "install", "--locked", "--debug", "--root", tmp_path, "--path", source, cwd=tmp_path)
    assert_works(tmp_path / "bin/sfit", tmp_path)


def test_pip_installs_the_wheel(clone, tmp_path):
    must("maturin", "build", "--profile", "dev", "--out", tmp_path, cwd=clone)
    [wheel] = tmp_path.glob("*.whl")
    # The oldest C library that a wheel can name, for x86-64 and for other processors.
    assert "manylinux_2_5_" in wheel.name or "manylinux_2_17_" in wheel.name
    must(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    must("venv/bin/pip", "install", "--no-index", wheel, cwd=tmp_path)
    assert_works(tmp_path / "venv/bin/sfit", tmp_path)
    assert_imports("venv/bin/python", tmp_path)
    assert "Position-Independent" in must("readelf", "--file-header", "venv/bin/sfit", cwd=tmp_path)
    must("venv/bin/pip", "install", "--no-index", "--target", "libs", wheel, cwd=tmp_path)
    assert_imports(sys.executable, tmp_path, PYTHONPATH="libs")


def test_pip_installs_from_a_git_url(clone, tmp_path):
    must(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    env = ENV | {"MATURIN_PEP517_ARGS": "--profile dev"}
    must("venv/bin/pip", "install", f"git+{clone.as_uri()}", cwd=tmp_path, env=env)
    assert_works(tmp_path / "venv/bin/sfit", tmp_path)
    assert_imports("venv/bin/python", tmp_path)


def test_pre_commit_runs_the_hook(clone, tmp_path):
    env = ENV | {"PATH": f"{ROOT}/target/debug:{ENV['PATH']}", "PRE_COMMIT_HOME": str(tmp_path / ".git/pre-commit")}
    hook = ["pre-commit", "try-repo", clone, "sfit-lint-system", "--all-files"]
    (tmp_path / "good.sbatch").write_text("#!/bin/sh\n#SBATCH -n 2\ntrue\n")
    (tmp_path / "notes.txt").write_text("not a script\n")
    must("sh", "-c", "git init -q && git add .", cwd=tmp_path)
    assert "Passed" in must(*hook, cwd=tmp_path, env=env)

    (tmp_path / "good.sbatch").write_text("#!/bin/sh\n#SBATCH --tim-limit=2\ntrue\n")
    done = subprocess.run(hook, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "good.sbatch:2" in done.stdout


def test_the_example_of_the_library_runs():
    said = must("cargo", "run", "-q", "--example", "check", "--", "-n", "64", "--mem=8G", cwd=ROOT, env=None)
    assert said.startswith("verdict: runs\nsubmit ")
    assert "--mincpus=" in said
