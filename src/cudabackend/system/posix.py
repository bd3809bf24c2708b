"""Linux. Every compile imports this, so it imports little, and nothing that Windows lacks."""

from __future__ import annotations

import errno
import os
import select
import sys
import time

from .. import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from typing import NoReturn

assert sys.platform != "win32"

COMMAND_START = "exec "  # for ninja's shell, so that signals reach the program itself
LONGEST_COMMAND = 120_000  # ninja gives its shell the whole command as one argument
MAKE_FOLDER = ("mkdir", "-p")  # as a user would type it
PREFIX_PROGRAM_FOLDERS = ("bin",)  # of a Python or conda environment
PYTHON_LIBRARY_DIRS = ()  # extensions do not link Python
_SIGKILL = 9
KILLED = (-_SIGKILL, 128 + _SIGKILL)  # exit statuses, directly and through a shell
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_RESET_SIGNALS = (13, 25)  # SIGPIPE and SIGXFSZ, which Python ignores and children would too
# prctl(PR_SET_PDEATHSIG, SIGTERM) lasts through exec.
_END_WITH_PARENT = (
    "import _signal, ctypes, os, sys; ctypes.CDLL(None).prctl(1, 15); "
    "_signal.signal(13, _signal.SIG_DFL); _signal.signal(25, _signal.SIG_DFL); "
    "os.getppid() == int(sys.argv[1]) and os.execv(sys.argv[2], sys.argv[2:])"
)


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    cwd: str = "",
    on_output: Callable[[int, bytes], object] = lambda stream, data: None,
    on_pause: Callable[[], float] = lambda: 1.0,
) -> int:
    """Runs a program to its end, and returns its exit status.

    `on_output` gets 1 or 2 and what came on that stream. `on_pause` is called now and then, and
    returns the seconds until its next call. If either raises, the program is killed.
    """
    program = find_program(command[0], environment, cwd)
    if not program:
        raise FileNotFoundError(errno.ENOENT, "no such program was found", command[0])
    if cwd:  # posix_spawn, unlike subprocess, is quick to import, but it cannot change folders
        command = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', cwd, *command]
        program = command[0]
    pipes = {stream: os.pipe() for stream in (1, 2)}
    actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
    actions += [(os.POSIX_SPAWN_DUP2, pipe[1], stream) for stream, pipe in pipes.items()]
    try:
        try:
            pid = os.posix_spawn(
                program, [*command], environment, file_actions=actions, setsigdef=_RESET_SIGNALS
            )
        finally:
            for _, theirs in pipes.values():
                os.close(theirs)
        return _follow(pid, {pipe[0]: n for n, pipe in pipes.items()}, on_output, on_pause)
    finally:
        for ours, _ in pipes.values():
            os.close(ours)


def _follow(
    pid: int,
    streams: dict[int, int],
    on_output: Callable[[int, bytes], object],
    on_pause: Callable[[], float],
) -> int:
    poll = select.poll()
    for pipe in streams:
        poll.register(pipe, select.POLLIN)
    due = time.monotonic() + 0.1
    ended = status = 0
    try:
        while streams:
            ready = poll.poll(0 if ended else max(due - time.monotonic(), 0) * 1000)
            for pipe, _ in ready:
                if data := os.read(pipe, 2**16):
                    on_output(streams[pipe], data)
                else:
                    poll.unregister(pipe)
                    del streams[pipe]
            if ended and not ready:
                break  # a daemon that it started keeps the pipes open
            if not ended and time.monotonic() >= due:
                due = time.monotonic() + on_pause()
                ended, status = os.waitpid(pid, os.WNOHANG)
        if not ended:
            ended, status = os.waitpid(pid, 0)
    finally:
        if not ended:
            kill([pid, *descendants(pid)])
            os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(status)


def become(command: Sequence[str]) -> NoReturn:
    """Replaces this process, so that the program has its streams, signals and exit status."""
    import signal

    for number in _RESET_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], [*command])


def raise_on_termination() -> None:
    """Makes SIGTERM and SIGHUP end this process as Ctrl-C does, so that it can clean up."""
    import _signal  # type: ignore[import-not-found]  # `signal` adds only enums, in 3 ms

    for number in (_signal.SIGTERM, _signal.SIGHUP):
        if _signal.getsignal(number) != _signal.SIG_IGN:
            _signal.signal(number, _signal.default_int_handler)


def ending_with_us(command: Sequence[str]) -> list[str]:
    """The command, made to stop if this process is killed. Its program must be a full path."""
    return [sys.executable, "-I", "-S", "-c", _END_WITH_PARENT, str(os.getpid()), *command]


def find_program(name: str, environment: Mapping[str, str], cwd: str = "") -> str | None:
    folders = [""] if "/" in name else environment.get("PATH", os.defpath).split(os.pathsep)
    for folder in folders:
        path = os.path.join(cwd, folder, name)
        if os.access(path, os.X_OK) and not os.path.isdir(path):
            return os.path.join(os.getcwd(), path) if path[0] != "/" else path
    return None


def quoted(command: Iterable[str]) -> str:
    """As ninja must be given it, so that each word reaches the program as it is."""
    import shlex

    return shlex.join(command)


def split_words(text: str) -> list[str]:
    """Undoes `quoted`. Raises ValueError."""
    import shlex

    return shlex.split(text)


def decoded(output: bytes) -> str:
    """What a program printed."""
    return os.fsdecode(output)


def write_script(path: str, command: Sequence[str]) -> list[str]:
    """Writes a program that runs the command with further arguments, and says how to start it."""
    files.write_if_changed(path, os.fsencode(f'#!/bin/sh\nexec {quoted(command)} "$@"\n'))
    os.chmod(path, 0o755)
    return ["/bin/sh", path]  # the folder may be mounted so that nothing in it can be started


def write_stand_in(path: str, launcher: Sequence[str], program: str = "") -> None:
    """Writes a program that runs another through the launcher; or directly, once that is gone."""
    exists = " && ".join(f"[ -e {quoted([w])} ]" for w in launcher if os.path.isabs(w))
    words = f'{quoted([program]) if program else ""} "$@"'
    text = f"#!/bin/sh\n{exists} && exec {quoted(launcher)} {words}\nexec {words}\n"
    if files.read(path) != os.fsencode(text):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with files.replacing(path) as temporary, open(temporary, "wb") as file:
            file.write(os.fsencode(text))
            os.chmod(temporary, 0o755)


def link_the_rest(folder: str, mirror: str) -> None:
    """Gives the mirror a link to each entry of the folder that it lacks."""
    for name in set(os.listdir(folder or "/")) - set(os.listdir(mirror)):
        try:
            os.symlink(f"{folder}/{name}", f"{mirror}/{name}")
        except FileExistsError:  # another process was quicker
            continue


def words_of(line: str, environment: Mapping[str, str], cwd: str) -> list[str]:
    """The command that ninja's shell would make of a line."""
    printed = bytearray()
    script = ["/bin/sh", "-c", f"printf '%s\\0' {line}"]
    run(script, environment, cwd, lambda stream, data: printed.extend(data * (stream == 1)))
    return os.fsdecode(bytes(printed)).split("\0")[:-1]


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """With this process's streams, passing on its signals. Returns a status as a shell would."""
    import signal
    import subprocess

    process = subprocess.Popen(command, env=environment, close_fds=False)

    def pass_on(number: int, _: object) -> None:
        # Ctrl-C on a terminal has reached the program already.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_the_terminal():
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    status = process.wait()
    return status if status >= 0 else 128 - status


def _has_the_terminal() -> bool:
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def descendants(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    listed = (files.read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    children = [int(child) for text in listed for child in text.split()]
    return [process for child in children for process in (child, *descendants(child))]


def resident_bytes(pids: Iterable[int]) -> int:
    fields = (files.read(f"/proc/{pid}/statm").split() for pid in pids)
    return sum(int(one[1]) for one in fields if one) * os.sysconf("SC_PAGE_SIZE")


def largest_child_bytes() -> int:
    """The peak of the largest program that has ended, however short that peak was."""
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def kill(pids: Iterable[int]) -> None:
    for pid in pids:
        try:  # noqa: SIM105
            os.kill(pid, _SIGKILL)
        except ProcessLookupError:
            pass


def lock(descriptor: int, wait: bool = True) -> bool:
    """Locks an open file until it is closed. False if another holds it and `wait` is off."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    return True


def append(path: str, data: bytes) -> None:
    """In one piece, even if others append at the same time."""
    with open(path, "ab", buffering=0) as file:
        file.write(data)


def user_id() -> int:
    return os.getuid()


def make_private_folder(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.stat(folder)
    if status.st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    if status.st_mode & 0o077:
        os.chmod(folder, 0o700)


def folders_of_this_machine() -> list[str]:
    """Where this user's processes can meet, whatever their TMPDIR. Best first."""
    return [f"{parent}/cudabackend-{os.getuid()}" for parent in ("/dev/shm", "/tmp")]


def temporary_folders(environment: Mapping[str, str]) -> list[str]:
    """Best first."""
    return [*filter(os.path.isdir, [environment.get("TMPDIR", "")]), "/tmp"]


def user_cache_folder(environment: Mapping[str, str]) -> str:
    return environment.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


def file_clock() -> int:
    """The time that a file would get if it changed now, which lags the precise time."""
    return time.clock_gettime_ns(_COARSE_CLOCK)


def file_status(path: str) -> tuple[int, int, int, int]:
    """When the file last changed in any way, its time of writing, its size and its number."""
    s = os.stat(path)
    return s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino


def slashed(path: str) -> str:
    """With `/` between its parts."""
    return path


def comparable(name: str) -> str:
    """Spelt so that names which find the same file are equal."""
    return name


def in_ascii(path: str) -> str:
    """For a tool that cannot take other letters."""
    return path


def machine() -> str:
    import platform

    return platform.machine()


def wheel_platform() -> str:
    return f"{sys.platform}_{machine()}"


def _control_groups(controller: str, root: str) -> list[str]:
    """This process's control groups and those above them, in version 1 or 2."""
    groups = []
    for line in files.read_text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = f"{root}/sys/fs/cgroup/{controller if controllers else ''}"
            parts = path.strip("/").split("/") if path != "/" else []
            groups += ["/".join([mount, *parts[:n]]) for n in range(len(parts) + 1)]
    return groups


def _numbers(group: str, *names: str) -> list[int]:
    words = (word for name in names for word in files.read(f"{group}/{name}").split())
    return [int(word) for word in words if word.isdigit()]


def _value_after(path: str, *labels: bytes) -> int | None:
    words = files.read(path).split()
    return next((int(words[words.index(label) + 1]) for label in labels if label in words), None)


def usable_cores(root: str = "") -> int:
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    for group in _control_groups("cpu", root):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(-(-quota[0] // quota[1]))
    return min(limits)


def free_memory(root: str = "") -> int:
    """Counting file caches as free."""
    available = _value_after(f"{root}/proc/meminfo", b"MemAvailable:")
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [whole if available is None else available * 1024]
    for group in _control_groups("memory", root):
        for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"):
            limits.append(
                limit - (_value_after(f"{group}/memory.stat", b"anon", b"total_rss") or 0)
            )
    return max(min(limits), 0)
