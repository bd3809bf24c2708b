"""The [project] table, from setuptools' metadata and what pyproject.toml already states."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from .. import files
from ..dist.metadata import USUAL_LICENSE_FILES
from ..facts.versioning import VERSION_ASSIGNMENT, version_of_sdist
from .keys import Keys
from .recording import Note, Recording

_README_TYPES = {".md": "text/markdown", ".rst": "text/x-rst"}
_SCRIPT_GROUPS = {"console_scripts": "scripts", "gui_scripts": "gui-scripts"}
_LONGEST_INLINE_README = 500
_UNKNOWN_VERSION = "0.0.0"


class Metadata:
    def __init__(self, root: Path, recording: Recording, notes: list[Note]) -> None:
        self._root = root
        self._given = recording.metadata
        self._lines = recording.keyword_lines
        self._notes = notes
        self._read = [
            name
            for name in dict.fromkeys(recording.read)
            if name not in ("setup.py", "PKG-INFO") and (root / name).is_file()
        ]

    def project(self, stated: Keys | None) -> tuple[Keys, str]:
        """The keys to add to [project], and the file with the version, if there is one."""
        keys = self._keys()
        if stated is not None:
            # As under setuptools, setup.py fills only what [project] leaves to it.
            dynamic = set(stated.get("dynamic", ()))
            dynamic |= {"scripts", "gui-scripts"} if "entry-points" in dynamic else set()
            keys = {name: keys[name] for name in keys if name in dynamic and name not in stated}
        version_file = ""
        if "version" in keys:
            keys["version"], version_file = self._version()
        if "readme" in keys:
            keys["readme"] = self._readme()
        return {name: value for name, value in keys.items() if value}, version_file

    def _keys(self) -> Keys:
        given = self._given
        dependencies, extras = _requirements(given)
        urls = {"Homepage": given.get("url"), "Download": given.get("download_url")}
        urls = {name: url for name, url in urls.items() if url} | given.get("project_urls", {})
        groups = _entry_points(given.get("entry_points", {}))
        keywords = (word for text in given.get("keywords", ()) for word in text.split(","))
        return {
            "name": given.get("name") or self._root.name,
            "version": None,
            "description": " ".join(given.get("description", "").split()),
            "readme": None,
            "requires-python": given.get("python_requires"),
            **self._license(),
            "authors": _people(given.get("author", ""), given.get("author_email", "")),
            "maintainers": _people(given.get("maintainer", ""), given.get("maintainer_email", "")),
            "keywords": list(filter(None, map(str.strip, keywords))),
            "classifiers": given.get("classifiers"),
            "dependencies": dependencies,
            "optional-dependencies": extras,
            "urls": urls,
            **{key: groups.pop(group, None) for group, key in _SCRIPT_GROUPS.items()},
            "entry-points": groups,
        }

    def _note(self, message: str, keyword: str) -> None:
        self._notes.append(Note(message, self._lines.get(keyword, self._lines["setup"])))

    def _version(self) -> tuple[str, str]:
        text = self._given.get("version", _UNKNOWN_VERSION)
        try:
            version = Version(text)
        except InvalidVersion:
            version = Version(_UNKNOWN_VERSION)
        if version == Version(_UNKNOWN_VERSION) and "0.0.0" not in self._text_of("setup.py"):
            stand_in = version_of_sdist(self._root) or _UNKNOWN_VERSION
            self._note(f"there is no version to carry over, so it is {stand_in}", "version")
            return stand_in, ""
        holders = {self._version_in(name): name for name in reversed(self._read)}
        if version.local and version not in holders and text not in self._text_of("setup.py"):
            self._note(f"the version's +{version.local} is left out; see version.local", "version")
            version = Version(version.public)
        return str(version), holders.get(version, "")

    def _text_of(self, name: str) -> str:
        return files.read_text(self._root / name).replace("\r\n", "\n").strip()

    def _version_in(self, name: str) -> Version | None:
        text = self._text_of(name)
        assignment = VERSION_ASSIGNMENT.search(text)
        try:
            return Version(assignment[1] if assignment else text)
        except InvalidVersion:
            return None

    def _readme(self) -> str | Keys:
        text = self._given.get("long_description", "").replace("\r\n", "\n").strip("\ufeff \n")
        if not text:
            return ""
        kind = self._given.get("long_description_content_type", "").partition(";")[0].strip()
        holders = [name for name in self._read if self._text_of(name) == text]
        if not holders and len(text) > _LONGEST_INLINE_README:
            holders = [name for name in self._read if "readme" in name.lower()]
            if holders:
                self._note(f"the description is now {holders[0]} as it is", "long_description")
        if not holders or _is_not_utf8(self._root / holders[0]):
            return {"text": text, "content-type": kind or "text/plain"}
        usual = _README_TYPES.get(Path(holders[0]).suffix)
        if usual and kind in ("", usual):
            return holders[0]
        return {"file": holders[0], "content-type": kind or "text/plain"}

    def _license(self) -> Keys:
        given = self._given
        text = given.get("license_expression") or given.get("license", "")
        usual = {p.name for pattern in USUAL_LICENSE_FILES for p in self._root.glob(pattern)}
        named = [name for name in given.get("license_files", ()) if (self._root / name).is_file()]
        listed = {"license-files": named} if set(named) - usual else {}
        if not text:
            return listed
        # An expression may not stand beside classifiers of licences, nor a text beside files.
        if not any(line.startswith("License ::") for line in given.get("classifiers", ())):
            try:
                return {"license": str(canonicalize_license_expression(text)), **listed}
            except InvalidLicenseExpression:
                pass
        if listed:
            self._note("license_files needs an SPDX expression as the license", "license_files")
        return {"license": {"text": text}}


def _is_not_utf8(path: Path) -> bool:
    return "\ufffd" in files.read(path).decode(errors="replace")


def _people(names: str, addresses: str) -> list[Keys]:
    emails = re.findall(r"[^\s,;<>]+@[^\s,;<>]+", addresses)
    people = [name.strip() for name in names.split(",") if name.strip()]
    if len(people) == len(emails):
        return [{"name": name, "email": email} for name, email in zip(people, emails, strict=True)]
    return [*({"name": name} for name in people), *({"email": email} for email in emails)]


def _entry_points(given: str | dict[str, Any]) -> dict[str, dict[str, str]]:
    """setuptools takes a text with sections, or for each group a text or a list."""
    if not isinstance(given, str):
        texts = {g: text if isinstance(text, str) else "\n".join(text) for g, text in given.items()}
        given = "".join(f"[{group}]\n{text}\n" for group, text in texts.items())
    groups: dict[str, dict[str, str]] = {}
    group = ""
    for line in map(str.strip, given.splitlines()):
        if line.startswith("["):
            group = line.strip("[] ")
        elif line and not line.startswith("#"):
            name, _, target = line.partition("=")
            groups.setdefault(group, {})[name.strip()] = target.strip()
    return groups


def _requirements(given: dict[str, Any]) -> tuple[list[str], dict[str, list[str]]]:
    """setuptools also takes a marker in the name of an extra: `"gui:python_version<'3.11'"`."""
    groups: dict[str, list[str]] = {"": list(given.get("install_requires", ()))}
    for key, requirements in given.get("extras_require", {}).items():
        extra, _, marker = key.partition(":")
        groups.setdefault(extra, []).extend(_with_marker(text, marker) for text in requirements)
    groups = {extra: [text.replace('"', "'") for text in texts] for extra, texts in groups.items()}
    return groups.pop(""), groups


def _with_marker(text: str, marker: str) -> str:
    if not marker:
        return text
    requirement = Requirement(text)
    marker = f"({requirement.marker}) and ({marker})" if requirement.marker else marker
    requirement.marker = None
    return str(Requirement(f"{requirement} ; {marker}"))
