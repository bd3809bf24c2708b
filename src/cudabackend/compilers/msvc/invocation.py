"""A compile by cl, or by nvcc on Windows. Files are compiled whole."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from ... import files, system
from ...cache.store import key_of
from ...system.windows_words import quoted, split_words
from ..invocation import (
    LOOKS_AROUND,
    Failed,
    Invocation,
    NotACompile,
    Prober,
    Toolchain,
    listed_inputs,
)
from ..nvcc.identity import host_named_in
from ..nvcc.invocation import NvccInvocation
from ..variables import NVCC_FLAGS
from .identity import folders_in, programs_of, version_and_target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..invocation import Messages, Runner

_WITH_VALUE = ("D", "U", "I", "FI", "external:I", "Fo:")
# These change only the object and the messages. /Zi writes a second file, so it is not here.
_SAFE = re.compile(
    r"[DU].+|nologo|T[CP]|M[DT]d?|O\w+-?|EH[acrs-]+|G[FLRSrdvwyz]-?|Z7|Z[lop]\d*|Zm\d+|bigobj|J|u"
    r"|w|W[0-4X]-?|Wall|w[deo1-4]\d+|std:[\w+]+|Zc:[\w-]+|permissive-?|utf-8|FC|FS|Fd.*|MP\d*"
    r"|(?:source|execution)-charset:.*|validate-charset-?|arch:[\w.]+|favor:\w+|fp:[\w-]+|RTC\w+"
    r"|openmp(?::\w+)?|diagnostics:\w+|external:(?:W\d|anglebrackets|templates-?)|Brepro|sdl-?"
    r"|guard:[\w-]+|constexpr:\w+|volatile:\w+|vm[bgmsv]|d2FH4-?|errorReport:\w+|Qspectre-?"
)
_NOT_COMPILES = ("E", "EP", "P", "Zs", "link", "?", "help")
_FLAG_VARIABLES = ("CL", "_CL_")  # cl adds these by itself
_PROBE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "probe.h")


def read_response_file(path: str) -> str:
    data = files.read(path)
    if data[:2] == b"\xff\xfe":
        return data.decode("utf-16", "replace")
    return system.decoded(data).removeprefix("\ufeff")


def write_response_file(path: str, words: Iterable[str]) -> str:
    """Returns the argument for cl or link. They limit a line's length, and take UTF-16."""
    files.write(path, "\r\n".join(quoted([word]) for word in words).encode("utf-16"))
    return f"@{path}"


def _is_too_long(command: Sequence[str]) -> bool:
    return len(quoted(command)) > system.LONGEST_COMMAND


def _one_spelling(paths: Iterable[str], prober: Prober) -> list[str]:
    """Tools give one file in either case, with either slash, and by long or short names."""
    folders: dict[str, str] = {}
    spelt = []
    for folder, name in map(os.path.split, paths):
        if folder not in folders:
            whole = os.path.abspath(os.path.join(prober.cwd, folder))
            folders[folder] = os.path.realpath(whole) if "~" in whole else whole
        spelt.append(system.comparable(os.path.join(folders[folder], name)))
    return spelt


def _folders(folders: Iterable[str], prober: Prober) -> list[str]:
    return [f.rstrip("/") for f in _one_spelling((os.path.join(f, "") for f in folders), prober)]


def _joined(words: Iterable[str]) -> Iterator[str]:
    """One word for each option and its value."""
    remaining = iter(words)
    for word in remaining:
        takes_one = word[:1] in "-/" and word[1:] in _WITH_VALUE
        yield word.removesuffix(":") + next(remaining, "") if takes_one else word


def _classify(invocation: Invocation, words: Iterable[str]) -> None:
    for word in _joined(words):
        option = word[1:]
        if found := re.fullmatch(r"(?:external:)?I(.+)", option):
            invocation.include_dirs.append(found[1])
        elif option.startswith("FI"):
            invocation.forced_includes.append(option[2:])
        elif word[:1] not in "-/" or not _SAFE.fullmatch(option):
            invocation.unknown = word
        if any(name in word for name in LOOKS_AROUND):
            invocation.unknown = word


def _finish_reading(invocation: Invocation) -> None:
    prober = invocation.prober
    for name in _FLAG_VARIABLES:
        _classify(invocation, split_words(prober.environment.get(name, "")))
    invocation.include_dirs = _folders(invocation.include_dirs, prober)
    invocation.system_dirs = _folders(invocation.system_dirs, prober)
    invocation.source = _one_spelling([invocation.source], prober)[0]
    invocation.names_its_folder, invocation.can_preprocess = True, False


def _describe(program: str, prober: Prober) -> Toolchain:
    environment = prober.environment
    path = system.find_program(program, environment, prober.cwd)
    if not path or not version_and_target(banner := prober.ask([path], _FLAG_VARIABLES))[0]:
        raise NotACompile
    named = [environment.get(name, "") for name in ("INCLUDE", *_FLAG_VARIABLES)]
    folders = _folders(folders_in("INCLUDE", environment), prober)
    return Toolchain("\n".join([banner, *named]), programs_of(path), folders)


def _existing(paths: list[str]) -> list[str]:
    """Or nothing, which means unknown. A letter that the code page lacks has become `?`."""
    found: list[str] = []
    for path in paths:
        matches = glob.glob(glob.escape(path).replace("[?]", "?")) if "?" in path else [path]
        if not matches or not os.path.isfile(matches[0]):
            return []
        found += map(system.comparable, matches)
    return found


class ClInvocation(Invocation):
    def read(self) -> None:
        self._shows_includes = False
        for word in _joined(self._expanded(self._arguments, depth=0)):
            option = word[1:] if word[:1] in ("-", "/") else None
            if option is None or option[:2] in ("Tc", "Tp"):
                if self.source:
                    raise NotACompile
                self.source = self._given_source = word if option is None else option[2:]
                self.flags += [] if option is None else [f"/T{option[1].upper()}"]
            elif option in _NOT_COMPILES:
                raise NotACompile
            elif option == "c":
                self._is_compile = True
            elif option == "-":
                continue  # `--` comes before the source
            elif option == "showIncludes":
                self._shows_includes = True
            elif option.startswith("Fo"):
                self.output = option[2:].removeprefix(":")
            else:
                self.flags.append(word)
        stem, suffix = os.path.splitext(os.path.basename(self.source))
        self.output += f"{stem}.obj" if self.output[-1:] in ("", "/", "\\") else ""
        if not self._is_compile or not self.source or not os.path.splitext(self.output)[1]:
            raise NotACompile
        # The caller knows the prefix in the console's code page, and we would write UTF-8.
        if self._shows_includes and not self._prefix().isascii():
            raise NotACompile
        chosen = [flag[1:] for flag in self.flags if flag[1:] in ("TC", "TP")]
        self.language = "c" if [suffix.lower(), *chosen][-1] in (".c", "TC") else "c++"
        _classify(self, self.flags)
        _finish_reading(self)

    def _expanded(self, words: Sequence[str], depth: int) -> Iterator[str]:
        for word in words:
            if word[:1] != "@":
                yield word
            elif text := read_response_file(os.path.join(self.prober.cwd, word[1:])):
                yield from split_words(text)
            else:
                raise NotACompile

    def toolchain(self) -> Toolchain:
        return _describe(self.program, self.prober)

    def _prefix(self) -> str:
        """What stands before each header's name: "Note: including file:", or a translation."""
        prober = self.prober
        key = key_of("prefix", self.toolchain().description, prober.environment.get("VSLANG"))
        if not (prefix := prober.notes.get(key)):
            probe = [
                self.program,
                "/nologo",
                "/showIncludes",
                "/EP",
                f"/FI{_PROBE}",
                f"/Tc{_PROBE}",
            ]
            said = prober.ask(probe, _FLAG_VARIABLES)
            if not (found := re.search(r"(?mi)^(.+?) +(?:[a-z]:|\\)[\\/].*probe\.h$", said)):
                raise NotACompile
            prober.notes.put(key, prefix := found[1])
        return str(prefix)

    def compile_whole(self, runner: Runner, target: str) -> tuple[Messages, list[str]]:
        try:
            prefix = self._prefix().encode()
        except NotACompile:
            prefix = b""
        words = [*self.flags, *["/showIncludes"] * bool(prefix), "/c", self._given_source]
        words.append(f"/Fo{target}")
        if _is_too_long([self.program, *words]):
            words = [write_response_file(f"{runner.scratch}/flags", words)]
        headers: list[str] = []

        def without_notes(messages: Messages) -> Messages:
            name, kept = os.path.basename(self._given_source).encode(), []
            for stream, data in messages:
                for line in data.splitlines(keepends=True):
                    if prefix and line.startswith(prefix):
                        headers.append(line[len(prefix) :].strip().decode())
                    elif line.strip() != name:  # cl names the source, even if all is well
                        kept.append((stream, line))
            return kept

        try:
            messages = without_notes(runner.compile([self.program, *words]))
        except Failed as failure:
            raise Failed(failure.status, without_notes(failure.messages)) from None
        inputs = (
            _existing([self.source, *_one_spelling(dict.fromkeys(headers), self.prober)])
            if prefix
            else []
        )
        if self._shows_includes and not inputs:
            messages += [(1, b"%s %s\n" % (prefix, name.encode())) for name in headers]
        return messages, inputs

    def compile_untouched(self, runner: Runner, command: Sequence[str]) -> Messages:
        if _is_too_long(command):
            command = [command[0], write_response_file(f"{runner.scratch}/flags", command[1:])]
        return runner.compile(command)

    def write_depfile(self, inputs: Sequence[str], toolchain: Toolchain) -> None:
        """cl lists the headers on its output instead."""
        if self._shows_includes:
            prefix = self._prefix()
            paths = map(os.path.realpath, inputs[1:])  # in their own case, as ninja knows them
            sys.stdout.buffer.write("".join(f"{prefix} {path}\n" for path in paths).encode())


class NvccWithClInvocation(NvccInvocation):
    """nvcc runs its own steps here, and lists the headers of all its passes."""

    def read(self) -> None:
        self._for_host: list[str] = []
        super().read()
        _classify(self, self._for_host)
        self._given_source = self.source
        _finish_reading(self)

    def _classify_for_host(self, words: list[str]) -> None:
        self._for_host += words

    def toolchain(self) -> Toolchain:
        prober, named = self.prober, host_named_in(self.flags) or "cl"
        is_folder = os.path.isdir(os.path.join(prober.cwd, named))
        host = _describe(os.path.join(named, "cl") if is_folder else named, prober)
        nvcc = system.find_program(self.program, prober.environment, prober.cwd)
        # Without that flag, nvcc sets up an environment of its own, which we do not see.
        if not nvcc or not any(flag.endswith("-use-local-env") for flag in self.flags):
            raise NotACompile
        folder = os.path.dirname(nvcc)
        root = os.path.dirname(folder)
        parts = [f"{folder}/{name}.exe" for name in ("cudafe++", "ptxas", "fatbinary")]
        parts += [f"{folder}/nvcc.profile", f"{root}/nvvm/bin/cicc.exe"]
        parts += [f"{root}/nvvm/libdevice/libdevice.10.bc"]
        programs = [nvcc, *filter(os.path.isfile, parts), *host.programs]
        own = _folders([f"{root}/include", f"{root}/include/cccl"], prober)
        description = prober.ask([nvcc, "--version"]) + host.description
        return Toolchain(description, programs, [*own, *host.search_dirs])

    def compile_untouched(self, runner: Runner, command: Sequence[str]) -> Messages:
        """A plan's command needs the same care for commas, letters and length as any other."""
        if self.is_verbatim:
            return self.compile_whole(runner, self.output)[0]
        return runner.compile(command)

    def _as_nvcc_needs(self, flag: str) -> str:
        if self.is_verbatim and flag.startswith("-D"):
            return flag.replace(",", "\\,")
        return "-I" + system.slashed(system.in_ascii(flag[2:])) if flag.startswith("-I") else flag

    def compile_whole(self, runner: Runner, target: str) -> tuple[Messages, list[str]]:
        # nvcc hands paths on in the ANSI code page, so they go by their short names.
        scratch = system.slashed(system.in_ascii(runner.scratch))
        os.chdir(system.in_ascii(self.prober.cwd))
        words = [*map(self._as_nvcc_needs, self.flags)]
        if _is_too_long([self.program, *words, *[scratch] * 8]):
            files.write(f"{scratch}/flags", "\n".join(quoted([w]) for w in words).encode())
            words = ["--options-file", f"{scratch}/flags"]
        words += ["-MD", "-MT", "unit", "-MF", f"{scratch}/unit.d"]
        words += ["-c", system.in_ascii(self._given_source), "-o", f"{scratch}/unit.obj"]
        variables = {"TMP": scratch, "TEMP": scratch, **dict.fromkeys(NVCC_FLAGS, "")}
        messages = runner.compile([system.in_ascii(self.program), *words], variables)
        files.write(os.path.join(self.prober.cwd, target), files.read(f"{scratch}/unit.obj"))
        listed = _one_spelling(listed_inputs(f"{scratch}/unit.d"), self.prober)
        name = re.escape(os.path.basename(self._given_source).encode())
        echo = re.compile(rb"(?m)^(?:%s|tmpxft_\S+)\n" % name)  # cl names each file that it reads
        said = [(stream, echo.sub(b"", data)) for stream, data in messages]
        # It always includes its runtime's headers, so a list without any is not a list.
        return said, _existing([self.source, *listed[1:]]) if len(listed) > 1 else []
