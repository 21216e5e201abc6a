"""One running `sfit filter`.

It ends when its input does, and so with this process, however that ends. No fork may therefore keep the input open.
"""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import socket
import subprocess
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

from ._errors import Error

CHUNK = 1 << 16


def find_program() -> str:
    """The sfit that was installed with this package, or else the one on PATH."""
    packages = Path(__file__).resolve().parents[1]
    folders = [packages / "bin"]  # pip install --target
    if packages.name in ("site-packages", "dist-packages"):
        folders.append(packages.parent.parent.parent / "bin")
    found = shutil.which("sfit", path=os.pathsep.join([*map(str, folders), *os.get_exec_path()]))
    if found is None:
        raise Error("cannot find the `sfit` program beside this package or on PATH; name it with `program=`")
    return os.path.abspath(found)


class Child:
    def __init__(self, argv: Sequence[str], folder: str) -> None:
        with _no_fork:
            # Unlike a pipe, a socket can be written to with no risk of SIGPIPE.
            self.socket, theirs = socket.socketpair()
            with theirs:
                theirs.setblocking(True)  # whatever `socket.setdefaulttimeout` says
                try:
                    # In a session of its own, it survives a Ctrl-C that the caller handles.
                    self.process = subprocess.Popen(
                        argv,
                        bufsize=0,
                        stdin=theirs.fileno(),
                        stdout=theirs.fileno(),
                        stderr=subprocess.PIPE,
                        cwd=folder,
                        start_new_session=True,
                    )
                except (OSError, ValueError) as error:
                    self.socket.close()
                    raise Error(f"cannot run `{argv[0]}`: {error}") from error
            self.socket.setblocking(False)
            #: Also runs when nothing refers to the child any more, and at exit.
            self.stop = weakref.finalize(self, _stop, self.process, self.socket)
            _children.add(self)

    def is_running(self) -> bool:
        return self.stop.alive and self.process.poll() is None

    def exchange(self, lines: Sequence[bytes], timeout: float | None) -> list[bytes]:
        """The answer to each line. It reads while it writes, since sfit takes no more while its answers are unread."""
        assert self.process.stderr
        unsent, due = memoryview(b"".join(lines)), len(lines)
        answers, complaints = bytearray(), bytearray()
        talk, errors = self.socket.fileno(), self.process.stderr.fileno()
        open_files = {talk, errors}
        poll = select.poll()
        poll.register(errors, select.POLLIN)
        while due > 0:
            if talk in open_files:
                unsent = self._send(unsent)
                poll.register(talk, select.POLLIN | (select.POLLOUT if unsent else 0))
            elif not open_files:
                raise Error(self._last_words(complaints))
            events = poll.poll(None if timeout is None else timeout * 1000)
            if not events:
                raise Error(f"sfit gave no answer in {timeout:g} seconds; `timeout=` allows more")
            for file in (file for file, event in events if event != select.POLLOUT):
                try:
                    data = os.read(file, CHUNK)
                except ConnectionResetError:  # it ended with input unread
                    data = b""
                if not data:
                    open_files.remove(file)
                    poll.unregister(file)
                elif file == talk:
                    answers += data
                    due -= data.count(b"\n")
                else:
                    complaints += data
        return bytes(answers).split(b"\n")[:-1]

    def _send(self, data: memoryview) -> memoryview:
        """Returns what is left to send."""
        try:
            return data[self.socket.send(data, socket.MSG_NOSIGNAL) :] if data else data
        except BlockingIOError:
            return data
        except ConnectionError:  # it has ended, and its standard error says why
            return data[:0]

    def _last_words(self, complaints: bytearray) -> str:
        self.stop()
        status = self.process.returncode
        ending = f"sfit was ended by signal {-status}" if status < 0 else f"sfit exited with {status}"
        return complaints.decode(errors="replace").strip().removeprefix("sfit: ") or ending

    def disown(self) -> None:
        """In a fork: lets go of the parent's child, and leaves it running."""
        self.stop.detach()
        self.process.returncode = 0
        _close(self.process, self.socket)


def _stop(process: subprocess.Popen[bytes], connection: socket.socket) -> None:
    process.kill()
    process.wait()
    _close(process, connection)


def _close(process: subprocess.Popen[bytes], connection: socket.socket) -> None:
    assert process.stderr
    with contextlib.suppress(OSError):  # a daemon closes every file
        connection.close()
    with contextlib.suppress(OSError):
        process.stderr.close()


def _after_fork() -> None:
    global _no_fork
    _no_fork = threading.RLock()
    for child in _children:
        child.disown()


_children: weakref.WeakSet[Child] = weakref.WeakSet()
#: Held while a child is half started, when a fork would get files that it could not know to close.
_no_fork = threading.RLock()
os.register_at_fork(
    before=lambda: _no_fork.acquire(), after_in_parent=lambda: _no_fork.release(), after_in_child=_after_fork
)
