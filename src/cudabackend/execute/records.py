"""What is remembered about objects: beside each in the build folder, and in the store."""

from __future__ import annotations

import json
import os
from typing import Any

from .. import files
from . import depfile
from .context import Context
from .inputs import Inputs, search_dirs
from .job import Built, Job
from .store import Store, key_of

_VARIANTS_KEPT = 8  # sets of headers for one source and command: branches, mostly


def read_record(output: str) -> dict[str, Any]:
    try:
        return dict(json.loads(files.read(f"{output}.json")))
    except (ValueError, TypeError):
        return {}


class Records:
    def __init__(self, context: Context, store: Store) -> None:
        self._context = context
        self._store = store
        self.inputs = Inputs(context, store)

    def _identity(self, job: Job) -> list[object]:
        # A path in any other flag, such as a define, may end up in the object.
        flags = [self._context.portable(f) if f.startswith("-I") else f for f in job.flags]
        command = [self._context.portable(job.source), *flags]
        places = self._context.places if job.has_debug_information else None
        return [job.language, job.trim, command, places]

    def _variants_key(self, job: Job) -> str:
        source = self.inputs.contents([job.source], remember=False, scan=True).digest
        return key_of("variants", job.toolchain, source, *self._identity(job))

    def _fingerprint(self, job: Job, paths: list[str]) -> tuple[str, bool]:
        folders = search_dirs([*job.compiler, *job.flags], self._context)
        return self.inputs.fingerprint(paths, folders)

    def confirm(self, job: Job, output: str) -> bool:
        """Whether the object is up to date. If not, it is removed, which makes ninja build it."""
        record = read_record(output)
        inputs = str(record.get("inputs")).split("\n")
        if (
            record.get("toolchain") == job.toolchain
            and record.get("object") == list(self.inputs.stat(output))
            and record.get("fingerprint") == self._fingerprint(job, inputs)[0]
        ):
            self._write_depfile(output, inputs)  # ninja stops at a damaged one
            return True
        files.remove(output)
        files.remove(f"{output}.d")
        return False

    def find(self, job: Job) -> Built | None:
        """An object that was made from just these files, found without running any compiler."""
        for inputs_key, fingerprint, object_key in self._store.value(self._variants_key(job), []):
            paths = self._context.local(self._store.value(inputs_key, "")).split("\n")
            is_current = self._fingerprint(job, paths)[0] == fingerprint
            if is_current and (stored := self._store.get(object_key)):
                output = self._context.local(stored[0]["output"])
                return Built(stored[1], output, paths, "cached", object_key)
        return None

    def _write_depfile(self, output: str, inputs: list[str]) -> None:
        """With the project's own files only: ninja would spend long on the libraries' thousands."""
        context = self._context
        paths = [os.path.join(context.root, path) for path in self.inputs.own(inputs)]
        text = depfile.for_ninja(output.removeprefix(f"{context.build_dir}/"), paths)
        files.write_if_changed(f"{output}.d", os.fsencode(text))

    def deliver(self, job: Job, built: Built, output: str, started: int, is_new: bool) -> None:
        """Writes the object and its record; and, if it is new, offers it to later builds."""
        files.write(output, built.content)
        self._write_depfile(output, built.inputs)
        fingerprint, untrackable = self._fingerprint(job, built.inputs)
        # A file that changed while the compiler ran may not be what the compiler saw.
        steady = all(0 < self.inputs.stat(path).changed < started for path in built.inputs)
        record = {
            "toolchain": job.toolchain,
            "object": self.inputs.stat(output),
            "fingerprint": fingerprint if steady else "",
            "inputs": "\n".join(built.inputs),
            "why_untrimmed": built.why_untrimmed,
        }
        files.write(f"{output}.json", json.dumps(record).encode())
        if is_new and steady and job.is_shareable and not untrackable:
            self._offer(job, built, fingerprint)

    def _offer(self, job: Job, built: Built, fingerprint: str) -> None:
        store, portable = self._store, self._context.portable
        listed = portable("\n".join(built.inputs))
        inputs_key, key = key_of("inputs", listed), self._variants_key(job)
        object_key = built.key or key_of("object", key, inputs_key, fingerprint)
        store.put(inputs_key, listed)
        if not built.key:
            store.put(object_key, {"output": portable(built.output)}, built.content)
        others = [variant for variant in store.value(key, []) if variant[1] != fingerprint]
        store.put(key, [[inputs_key, fingerprint, object_key], *others][:_VARIANTS_KEPT])

    def cost(self, job: Job) -> tuple[float, int]:
        """Seconds and bytes that this compile took last time, or else a guess."""
        known = self._store.value(key_of("cost", *self._identity(job)))
        if known:
            return known[0], known[1]
        archs = sum(flag.startswith(("-gencode", "-arch", "--offload-arch")) for flag in job.flags)
        if self._context.has_framework:
            mebibytes = 1200 if job.trim else 3500
        else:
            mebibytes = 600 if archs else 200
        passes = archs + 2 if archs else 1
        return passes * (5 + self.inputs.stat(job.source).size / 5000), mebibytes * 2**20

    def remember_cost(self, job: Job, seconds: float, peak: int) -> None:
        self._store.put(key_of("cost", *self._identity(job)), [seconds, peak])
