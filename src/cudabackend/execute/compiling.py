"""Makes one object: from trimmed text where that works, else from the source as it is."""

from __future__ import annotations

import fcntl
import gc
import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from .. import files
from . import depfile
from .job import Built, Job
from .preprocessing import (
    Failed,
    Pass,
    Preprocessed,
    cuda_files,
    hip_device_inputs,
    is_awkward_for_nvcc,
    preprocess_cuda,
    preprocess_host,
    without_preprocessor_flags,
)
from .runner import Runner
from .store import Store, key_of

_MARKER = re.compile(r'\n# (\d+) ("[^\n]*")[ \d]*(?=\n)')
# Where these stand cannot show in an object; what is left of Python's headers is no more.
_PLACELESS = re.compile(r'(?:(?:extern "C" \{|\}|typedef [\w\s*(),]*;)\s*)*')
_THREADS = re.compile(r"(?:-t|--threads)(?:=?\d+)?")


class Compilation:
    def __init__(self, job: Job, runner: Runner, store: Store) -> None:
        self._job = job
        self._runner = runner
        self._context = runner.context
        self._store = store
        self._portable = cache(runner.context.portable)
        self._object = f"{runner.scratch}/unit.o"
        self._is_cuda = job.language == "cuda"
        self._is_relocatable = "-rdc=true" in job.flags or "-fgpu-rdc" in job.flags
        # The build decides how many cores a compile gets.
        after = zip(["", *job.flags], job.flags, strict=False)
        self._flags = [
            f
            for before, f in after
            if not (self._is_cuda and (_THREADS.fullmatch(f) or before in ("-t", "--threads")))
        ]

    def build(self, untrimmable: str) -> Built:
        """`untrimmable` says why an earlier attempt at trimming this file failed, if one did."""
        job = self._job
        if not job.trim or job.has_side_effects:
            return self._as_it_is("compiled")
        if not untrimmable:
            from ..trim import Unrecognised

            preprocessed = self._preprocess()
            before = preprocessed.size
            try:
                built = self._from_text(self._trimmed(preprocessed), "trimmed")
                return built._replace(sizes=(before, preprocessed.size))
            except Unrecognised as reason:
                untrimmable = str(reason)
            except Failed as failure:
                errors = [line for line in str(failure).splitlines() if "error" in line]
                untrimmable = (
                    f"without them: {(errors or ['it did not compile'])[0].strip()[-200:]}"
                )
            del preprocessed
        return self._as_it_is(f"full headers ({untrimmable})")

    def _path_flags(self) -> list[str]:
        """Keeps this machine's folders out of `__FILE__`. The last mapping that fits wins."""
        command = "\0".join([self._job.source, *self._flags])
        # A launcher would miss in every other folder if the project's were named for nothing.
        places = [
            (n, f)
            for n, f in reversed(self._context.longest_first)
            if n not in (".", "build") or f in command
        ]
        return [
            f"-fmacro-prefix-map={folder}={name}" for name, folder in places if "=" not in folder
        ]

    def _preprocess(self) -> Preprocessed:
        job = self._job
        if self._is_cuda:
            mapped = [f"-Xcompiler={flag}" for flag in self._path_flags()]
            return preprocess_cuda(job.compiler, [*mapped, *self._flags], job.source, self._runner)
        return preprocess_host(
            job.compiler, [*self._path_flags(), *self._flags], job.source, self._runner
        )

    def _trimmed(self, preprocessed: Preprocessed) -> Preprocessed:
        from ..trim import Trimmer, Unrecognised, forget

        gc.disable()  # collecting among a million live objects would double the time
        trimmer = Trimmer(
            [os.fsencode(folder).decode("latin-1") for folder in self._context.library_dirs]
        )
        passes = preprocessed.passes
        for index, (text, macros) in enumerate(passes):
            try:
                passes[index] = Pass(trimmer.trim(text, device_pass=bool(macros)), macros)
            except (AssertionError, LookupError, RecursionError, ValueError) as error:
                raise Unrecognised(f"the scanner failed: {error!r}") from error
        forget()
        return preprocessed

    def _nvcc_flags(self, passes: int) -> list[str]:
        """Spreads over idle cores, and keeps temporary names and this folder out of the object."""
        threads = self._runner.spread(passes)
        name = key_of(self._module_identity())[:16]
        flags = [f"--threads={threads}"] if threads > 1 else []
        if self._context.reproducible_flags:
            flags += [f"--frandom-seed=s{name}"]
        flags += [] if self._context.launcher else ["--objdir-as-tempdir"]
        return [*flags, "-Xcudafe", f"--orig_src_path_name={name}"]

    def _module_identity(self) -> list[str]:
        """What nvcc makes private names from. Objects in one device link must not share it."""
        defines = [flag for flag in self._flags if flag.startswith("-D")]
        return [self._portable(self._job.source), *(defines if self._is_relocatable else [])]

    def _as_it_is(self, how: str) -> Built:
        job = self._job
        mapped = self._path_flags()
        if self._is_cuda:
            words = [
                *self._flags,
                job.source,
                self._runner.scratch,
                self._context.root,
                *self._context.places.values(),
            ]
            if any(map(is_awkward_for_nvcc, words)) or any(" " in flag for flag in mapped):
                return self._from_text(self._preprocess(), how)
            passes = len(
                {flag.partition(",")[0] for flag in self._flags if flag.startswith("-gencode")}
            )
            mapped = [f"-Xcompiler={flag}" for flag in mapped] + self._nvcc_flags(passes)
        if job.language == "hip":  # else clang makes one from the paths in the command
            mapped.append(f"-cuid={key_of(self._module_identity())[:16]}")
        dependencies = f"{self._runner.scratch}/unit.d"
        command = [*job.compiler, *mapped, *self._flags, "-MD", "-MT", "unit", "-MF", dependencies]
        outcome = self._runner.compile([*command, "-c", job.source, "-o", self._object])
        if not outcome.worked:
            raise Failed(outcome.output)
        inputs = depfile.parse(os.fsdecode(files.read(dependencies)))
        if job.language == "hip":
            inputs = list(dict.fromkeys(inputs + hip_device_inputs(job, self._runner)))
        return Built(files.read(self._object), outcome.output, inputs, how)

    def _from_text(self, preprocessed: Preprocessed, how: str) -> Built:
        """Text that has been compiled before, by this build or another, is not compiled again."""
        job, context = self._job, self._context
        flags = without_preprocessor_flags(self._flags)
        essences = [self._essence(one.text) for one in preprocessed.passes]
        salt = None
        if job.has_debug_information:  # then every line shows
            salt = context.places, [key_of(one.text) for one in preprocessed.passes]
        key = key_of("text", job.toolchain, self._module_identity(), flags, essences, salt)
        shareable = job.is_shareable and not any(
            ".incbin" in one.text for one in preprocessed.passes
        )
        with open(f"{context.build_dir}/pending.locks/{key}", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if shareable and (stored := self._store.get(key)):
                return Built(
                    stored[1],
                    context.local(stored[0]["output"]),
                    preprocessed.inputs,
                    "cached",
                    key,
                )
            with self._runner.folder_for(key) as folder:
                output = preprocessed.output + self._compile_sharing(
                    preprocessed, flags, essences, folder
                )
            built = Built(
                files.read(self._object), output, preprocessed.inputs, how, key if shareable else ""
            )
            if shareable:
                self._store.put(key, {"output": context.portable(output)}, built.content)
        return built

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
        from ..trim import TRIPWIRE

        runner, job = self._runner, self._job
        if self._is_cuda:
            passes = preprocessed.passes
            stem = os.path.splitext(os.path.basename(job.source))[0]
            source = re.sub(r"\W", "_", stem, flags=re.ASCII) + ".cu"
            texts = cuda_files(source, passes, preprocessed.macros)
            tuning = [f"-Xcompiler={flag}" for flag in self._context.host_tuning]
            # nvcc includes cuda_runtime.h by itself, and the text has it already.
            flags = [*tuning, *flags, "-D__CUDA_RUNTIME_H__", *self._nvcc_flags(len(passes) - 1)]
            arguments, cwd = [*flags, "-c", source, "-o", "unit.o"], folder
        else:
            texts = {"unit.ii": preprocessed.passes[0].text}
            flags = [*self._context.host_tuning, *flags]
            arguments = [
                *self._path_flags(),
                *flags,
                "-c",
                f"{folder}/unit.ii",
                "-o",
                self._object,
            ]
            cwd = self._context.root
        for name, text in texts.items():
            files.write(f"{folder}/{name}", text.encode("latin-1"))
        outcome = runner.compile([*job.compiler, *arguments], cwd)
        if not outcome.worked:
            raise Failed(outcome.output)
        if self._is_cuda:
            files.write(self._object, files.read(f"{folder}/unit.o"))
        if TRIPWIRE.encode() in files.read(self._object):
            raise Failed("error: a function that seemed never to run is called")
        return outcome.output

    def _essence(self, text: str) -> str:
        """A digest of the code and where it stands, without the files that contribute nothing."""
        first, *parts = _MARKER.split(f"\n{text}")
        digest = hashlib.sha256(first.encode("latin-1"))
        for line, file, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            stripped = code.strip()
            if _PLACELESS.fullmatch(stripped):
                digest.update("".join(f" {word}" for word in stripped.split()).encode("latin-1"))
            else:
                # Only the file's name is made portable: a path in the code ends up in the object.
                name = self._portable(os.fsdecode(file.encode("latin-1")))
                number = int(line) + code.count("\n", 0, len(code) - len(code.lstrip()))
                digest.update(os.fsencode(f"\n{name} {number} ") + stripped.encode("latin-1"))
        return digest.hexdigest()
