"""Makes one object: from trimmed text where that works, else from the source as it is."""

from __future__ import annotations

import fcntl
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from .. import files
from . import depfile, preprocessing
from .essence import essence_of
from .job import Built, Failed, Job
from .preprocessing import Preprocessed
from .runner import Runner
from .store import Store, key_of

_LONGEST_REASON = 200


class Compilation:
    """The trimmer is imported where it is used, as a plain compile should not wait for it."""

    def __init__(self, job: Job, runner: Runner, store: Store) -> None:
        self._job = job
        self._runner = runner
        self._context = runner.context
        self._store = store
        self._portable = cache(runner.context.portable)
        self._object = f"{runner.scratch}/unit.o"
        self._is_cuda = job.language == "cuda"

    def build(self, why_untrimmed: str) -> Built:
        """`why_untrimmed` is from an earlier attempt at trimming this file, if one failed."""
        if not self._job.trim or self._job.has_side_effects:
            return self._as_it_is()
        if not why_untrimmed:
            from ..trim import Untrimmable

            preprocessed = self._preprocess()
            try:
                return self._trimmed(preprocessed)
            except Untrimmable as reason:
                why_untrimmed = str(reason)
            except Failed as failure:
                errors = (line.strip() for line in str(failure).splitlines() if "error" in line)
                first = next(errors, "it did not compile")
                why_untrimmed = f"without them: {first[-_LONGEST_REASON:]}"
            del preprocessed
        return self._as_it_is()._replace(how="full headers", why_untrimmed=why_untrimmed)

    def _trimmed(self, preprocessed: Preprocessed) -> Built:
        from .trimming import trim_in_place

        before = preprocessed.size
        trim_in_place(preprocessed.passes, self._context, self._runner.admission.not_started() > 0)
        return self._from_text(preprocessed, "trimmed")._replace(sizes=(before, preprocessed.size))

    def _for_host(self, flags: Sequence[str]) -> list[str]:
        return [f"-Xcompiler={flag}" if self._is_cuda else flag for flag in flags]

    def _path_flags(self) -> list[str]:
        """Keeps this machine's folders out of `__FILE__`. The last mapping that fits wins."""
        command = "\0".join([self._job.source, *self._job.flags])
        # A launcher would miss in every other folder if the project's were named for nothing.
        mappings = [
            f"-fmacro-prefix-map={folder}={name}"
            for name, folder in reversed(self._context.longest_first)
            if "=" not in folder and (name not in (".", "build") or folder in command)
        ]
        return self._for_host(mappings)

    def _preprocess(self) -> Preprocessed:
        job = self._job
        run = preprocessing.preprocess_cuda if self._is_cuda else preprocessing.preprocess_host
        return run(job.compiler, [*self._path_flags(), *job.flags], job.source, self._runner)

    def _module_name(self) -> str:
        """What private names are made from. Objects in one device link must not share it."""
        job = self._job
        defines = [flag for flag in job.flags if flag.startswith("-D") and job.is_relocatable]
        return key_of([self._portable(job.source), *defines])[:16]

    def _nvcc_flags(self, passes: int) -> list[str]:
        """Spreads over idle cores, and keeps temporary names and this folder out of the object."""
        threads, name = self._runner.spread(passes), self._module_name()
        flags = [f"--threads={threads}"] if threads > 1 else []
        flags += [f"--frandom-seed=s{name}"] if self._context.reproducible_flags else []
        flags += [] if self._context.launcher else ["--objdir-as-tempdir"]
        return [*flags, "-Xcudafe", f"--orig_src_path_name={name}"]

    def _as_it_is(self) -> Built:
        job, added = self._job, self._path_flags()
        if self._is_cuda:
            words = [*job.flags, job.source, self._runner.scratch, *self._context.places.values()]
            if any(map(preprocessing.is_awkward_for_nvcc, words)) or " " in "".join(added):
                return self._from_text(self._preprocess(), "compiled")
            passes = {flag.partition(",")[0] for flag in job.flags if flag.startswith("-gencode")}
            added += self._nvcc_flags(len(passes))
        if job.language == "hip":  # else clang makes one from the paths in the command
            added.append(f"-cuid={self._module_name()}")
        dependencies = f"{self._runner.scratch}/unit.d"
        command = [*job.compiler, *added, *job.flags, "-MD", "-MT", "unit", "-MF", dependencies]
        output = self._runner.compile([*command, "-c", job.source, "-o", self._object])
        inputs = depfile.parse(os.fsdecode(files.read(dependencies)))
        if job.language == "hip":
            inputs += preprocessing.hip_device_inputs(job, self._runner)
        return Built(files.read(self._object), output, list(dict.fromkeys(inputs)), "compiled")

    def _from_text(self, preprocessed: Preprocessed, how: str) -> Built:
        """Text that has been compiled before, by this build or another, is not compiled again."""
        job, context, inputs = self._job, self._context, preprocessed.inputs
        flags = preprocessing.without_preprocessor_flags(job.flags)
        texts = [one.text for one in preprocessed.passes]
        essences = [essence_of(text, self._portable) for text in texts]
        # With debug information, every line and folder shows.
        exact = (context.places, list(map(key_of, texts))) if job.has_debug_information else None
        key = key_of("text", job.toolchain, self._module_name(), flags, essences, exact)
        is_shareable = job.is_shareable and not any(".incbin" in text for text in texts)
        with open(f"{context.build_dir}/pending.locks/{key}", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if is_shareable and (stored := self._store.get(key)):
                return Built(stored[1], context.local(stored[0]["output"]), inputs, "cached", key)
            with self._runner.folder_for(key) as folder:
                output = self._compile_sharing(preprocessed, flags, essences, folder)
            built = Built(files.read(self._object), preprocessed.output + output, inputs, how)
            if not is_shareable:
                return built
            self._store.put(key, {"output": context.portable(built.output)}, built.content)
        return built._replace(key=key)

    def _compile_sharing(
        self, preprocessed: Preprocessed, flags: Sequence[str], essences: Sequence[str], folder: str
    ) -> str:
        from .families import share_front_ends

        shared, passes = share_front_ends(flags, preprocessed.passes, essences)
        if len(passes) < len(preprocessed.passes):
            with suppress(Failed):
                return self._compile_text(preprocessed._replace(passes=passes), shared, folder)
        return self._compile_text(preprocessed, flags, folder)

    def _compile_text(self, preprocessed: Preprocessed, flags: Sequence[str], folder: str) -> str:
        from ..trim.stand_ins import TRIPWIRE

        passes = preprocessed.passes
        flags = [*self._for_host(self._context.host_tuning), *flags]
        if self._is_cuda:
            stem = os.path.splitext(os.path.basename(self._job.source))[0]
            source = re.sub(r"\W", "_", stem, flags=re.ASCII) + ".cu"
            texts = preprocessing.cuda_files(source, passes, preprocessed.macros)
            # nvcc includes cuda_runtime.h by itself, and the text has it already.
            flags += ["-D__CUDA_RUNTIME_H__", *self._nvcc_flags(len(passes) - 1)]
            arguments, cwd = [*flags, "-c", source, "-o", "unit.o"], folder
        else:
            texts, source = {"unit.ii": passes[0].text}, f"{folder}/unit.ii"
            arguments, cwd = [*self._path_flags(), *flags, "-c", source, "-o", self._object], None
        for name, text in texts.items():
            files.write(f"{folder}/{name}", text.encode("latin-1"))
        output = self._runner.compile([*self._job.compiler, *arguments], cwd)
        if self._is_cuda:
            files.write(self._object, files.read(f"{folder}/unit.o"))
        if TRIPWIRE.encode() in files.read(self._object):
            raise Failed("error: a function that seemed never to run is called")
        return output
