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
        return [
            job.language,
            job.trim,
            command,
            self._context.places if job.has_debug_information else None,
        ]

    def _variants_key(self, job: Job) -> str:
        source = self.inputs.contents([job.source], remember=False, scan=True).digest
        return key_of("variants", job.toolchain, source, *self._identity(job))

    def _fingerprint(self, job: Job, paths: list[str]) -> tuple[str, bool]:
        return self.inputs.fingerprint(
            paths, search_dirs([*job.compiler, *job.flags], self._context)
        )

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
            if self._fingerprint(job, paths)[0] == fingerprint and (
                stored := self._store.get(object_key)
            ):
                return Built(
                    stored[1], self._context.local(stored[0]["output"]), paths, "cached", object_key
                )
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
        steady = all(0 < self.inputs.stat(path)[0] < started for path in built.inputs)
        listed = "\n".join(built.inputs)
        record = {
            "toolchain": job.toolchain,
            "object": self.inputs.stat(output),
            "fingerprint": fingerprint if steady else "",
            "inputs": listed,
            "how": built.how,
            "started": started,
        }
        files.write(f"{output}.json", json.dumps(record).encode())
        if is_new and steady and job.is_shareable and not untrackable:
            portable = self._context.portable(listed)
            inputs_key, key = key_of("inputs", portable), self._variants_key(job)
            object_key = built.key or key_of("object", key, inputs_key, fingerprint)
            self._store.put(inputs_key, portable)
            if not built.key:
                self._store.put(
                    object_key, {"output": self._context.portable(built.output)}, built.content
                )
            others = [
                variant for variant in self._store.value(key, []) if variant[1] != fingerprint
            ]
            self._store.put(key, [[inputs_key, fingerprint, object_key], *others][:_VARIANTS_KEPT])

    def cost(self, job: Job) -> tuple[float, int]:
        """Seconds and bytes that this compile took last time, or else a guess."""
        on_device = job.language in ("cuda", "hip")
        passes = (
            1 + on_device + sum(f.startswith(("-gencode", "--offload-arch")) for f in job.flags)
        )
        if self._context.has_framework:
            memory = 1200 if job.trim else 3500
        else:
            memory = 600 if on_device else 200
        guess = [
            passes * (5 + self.inputs.stat(job.source)[-2] / 5000)
            if self.inputs.stat(job.source)[0]
            else 0,
            memory * 2**20,
        ]
        seconds, peak = self._store.value(key_of("cost", *self._identity(job)), guess)
        return seconds, peak

    def remember_cost(self, job: Job, seconds: float, peak: int) -> None:
        self._store.put(key_of("cost", *self._identity(job)), [seconds, peak])
