"""Turns calls into lines for `sfit filter`, and its answers into reports."""

from __future__ import annotations

import json
import os
import shlex
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Union, cast

from ._child import Child, find_program
from ._errors import Error, InvalidRequest
from .schema import Report, RequestKeys

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

StrPath = Union[str, "os.PathLike[str]"]
#: sbatch's words, one string of them quoted as for a shell, or the `Path` of a script.
Args = Union[StrPath, Sequence[StrPath]]
#: The text of a batch script, or a `Path` to read it from.
Script = Union[str, bytes, "os.PathLike[str]", None]


class Request(RequestKeys, total=False):
    """One of the requests of `Checker.check_many`."""

    args: Args
    script: Script


class Options(TypedDict, total=False):
    """The options that all of sfit's commands share, with `_` for `-`, and two of the package's own."""

    site: StrPath | None
    slurm: str | None
    policy: StrPath | Sequence[StrPath] | None
    user: str | None
    no_adjust: bool
    now: bool
    idle: bool
    job_submit: StrPath | None
    cli_filter: StrPath | None
    stubs: StrPath | None
    lua: str | None
    trust_lua: bool
    controller_timeout: float | None
    program: StrPath | None
    "The sfit to run. Without it, the one that came with this package."
    timeout: float | None
    "The seconds to wait for each answer: 60 unless given, and without end if None."


class _Keywords(Options, RequestKeys, total=False):
    pass


class Checker:
    """Keeps one sfit running, which reads the cluster once. Threads and forks may share it."""

    def __init__(self, **options: Unpack[Options]) -> None:
        program = options.pop("program", None) or find_program()
        self._timeout = options.pop("timeout", 60)
        if self._timeout is not None and not self._timeout > 0:
            raise Error(f"`timeout` must be above 0 or None, and is {self._timeout}")
        self._argv = [os.fspath(program), "filter", "--like-check", "--fixes", *_words(options)]
        self._folder = os.getcwd()
        self._closed = False
        self._child: Child | None = None
        self._locks: dict[int, threading.RLock] = {}
        # This is no request, so nothing is judged. It is answered once the site and the policies have been read.
        self._exchange([b"null\n"])

    def check(self, args: Args = (), script: Script = None, **keys: Unpack[RequestKeys]) -> Report:
        """What Slurm will do with one request."""
        [answer] = self._exchange([_line({"args": args, "script": script, **keys})])
        return _report(answer)

    def check_many(self, requests: Iterable[Args | Request]) -> list[Report]:
        """The report for each, in order, worked out on every core."""
        if isinstance(requests, (str, Mapping)):
            raise InvalidRequest("`check_many` takes a list of requests; give a single one to `check`")
        lines: list[bytes] = []
        reports: list[Report] = []
        try:
            done: Sequence[object] = lines
            for request in requests:
                lines.append(_line(request if isinstance(request, Mapping) else {"args": request}))
            done = reports
            for answer in self._exchange(lines):
                reports.append(_report(answer))
        except InvalidRequest as error:
            raise InvalidRequest(f"requests[{len(done)}]: {error}") from None
        return reports

    def close(self) -> None:
        """Ends the running sfit."""
        with self._lock():
            self._closed = True
            if self._child:
                self._child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        """A copy, such as a worker process is sent, starts an sfit of its own."""
        return {**self.__dict__, "_child": None, "_locks": {}}

    def _lock(self) -> threading.RLock:
        """One for each process: the thread that held the parent's does not exist in a fork."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _exchange(self, lines: Sequence[bytes]) -> list[bytes]:
        with self._lock():
            if self._closed:
                raise Error("the checker is closed")
            # Taken out while in use, so that a signal handler which checks too gets no answer of ours.
            child, self._child = self._child, None
            if not (child and child.is_running()):
                child = Child(self._argv, self._folder)
            try:
                answers = child.exchange(lines, self._timeout)
                if len(answers) != len(lines) or not all(answer.startswith(b"{") for answer in answers):
                    raise Error(f"sfit printed what is no answer: {b' '.join(answers)[:200]!r}")
            except BaseException:
                # The next call would get the answers that are still to come.
                child.stop()
                raise
            self._child = child
            if self._closed:
                child.stop()
            return answers


def check(args: Args = (), script: Script = None, **keywords: Unpack[_Keywords]) -> Report:
    """What Slurm will do with one request. It takes the keywords of both `Checker` and `Checker.check`."""
    of_request = RequestKeys.__annotations__.keys() - Options.__annotations__.keys()
    keys = {name: value for name, value in keywords.items() if name in of_request}
    options = {name: value for name, value in keywords.items() if name not in keys}
    with Checker(**cast(Options, options)) as checker:
        return checker.check(args, script, **cast(RequestKeys, keys))


def _words(options: Mapping[str, object]) -> Iterator[str]:
    for name, given in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option `{name}`; there are {', '.join(Options.__annotations__)}")
        option = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                yield option
            elif value is not None and value is not False:
                yield f"{option}={os.fspath(value) if isinstance(value, os.PathLike) else value}"


def _line(request: Mapping[str, Any]) -> bytes:
    keys = dict(request)
    args, script = keys.get("args"), keys.get("script")
    try:
        if isinstance(args, str):
            keys["args"] = shlex.split(args)
        elif isinstance(args, os.PathLike):
            keys["args"] = [args]
        if isinstance(script, str) and "\n" not in script and os.path.isfile(script):
            raise ValueError(f"`script` is the text of a script; for that file, give `Path({script!r})`")
        if isinstance(script, os.PathLike):
            script = Path(script).read_bytes()
        if isinstance(script, bytes):
            keys["script"] = script.decode(errors="surrogateescape")
        if "job" not in keys and "jobs" not in keys:
            keys["work_dir"] = os.path.abspath(keys.get("work_dir") or ".")
        elif not args:
            keys.pop("args", None)
        return _ENCODER.encode(keys).encode(errors="surrogateescape") + b"\n"
    except (OSError, TypeError, ValueError) as error:
        raise InvalidRequest(f"cannot read the request: {error}") from error


def _plain(value: object) -> object:
    """For JSON, a path or `os.environ`."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold {value!r}")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def _report(line: bytes) -> Report:
    answer = json.loads(line)
    if "invalid" in answer:
        raise InvalidRequest(answer["invalid"])
    return Report(answer)
