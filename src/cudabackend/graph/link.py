"""One link: running it, and recording what the linker says that it read."""

from __future__ import annotations

import os
import sys
import time

from .. import files, system
from ..cache.inputs import Fingerprint
from ..cache.records import is_current, write_record
from ..cache.snapshot import Snapshot
from ..cache.store import key_of
from ..compilers import variables
from ..compilers.linkers import linker_for
from ..launcher.events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..launcher.job import Workplace
    from .steps import LinkStep, Steps


class LinkJob:
    def __init__(self, output: str, step: LinkStep, workplace: Workplace) -> None:
        self._output, self._workplace = output, workplace
        self._objects, program, flags, on_device = step
        self._linker = linker_for(program, flags, on_device, workplace.prober)
        named = [workplace.environment.get(name, "") for name in variables.READ_BY_LINKERS]
        self._search = search = self._linker.search()
        self._key = key_of(workplace.version, step, named, search.folders, search.files)

    def _fingerprint(self, paths: list[str]) -> Fingerprint:
        return self._workplace.inputs.of_link(paths, self._search.folders, self._search.names)

    def is_up_to_date(self) -> bool:
        return is_current(self._output, self._key, self._workplace.inputs, self._fingerprint)

    def run(self) -> int:
        workplace, output = self._workplace, self._output
        snapshot = Snapshot(
            workplace.inputs, [*self._search.folders, *{*map(os.path.dirname, self._objects)}]
        )
        status, read = self._linker.run(self._objects, output, _show)
        if status or read is None or not self._search.is_known:
            return status  # with no record, the next build links again
        workplace.look_again()
        paths = list(dict.fromkeys([*self._objects, *self._search.files, *read]))
        fingerprint = self._fingerprint(paths)
        if snapshot.still_holds(workplace.inputs, fingerprint):
            write_record(output, self._key, paths, fingerprint)
        return 0


def _show(stream: int, data: bytes) -> None:
    sys.stdout.buffer.write(data)


def run_link(steps: Steps, output: str) -> int:
    system.raise_on_termination()
    workplace = steps.workplace(dict(os.environ))
    events = Events(workplace.settings.events, output)
    events.note(started=time.time())
    status = 1
    try:
        status = LinkJob(output, steps.links[output], workplace).run()
    finally:
        if status:
            files.remove(output)
        events.note(finished=time.time(), how="failed" if status else "linked")
    return int(bool(status))
