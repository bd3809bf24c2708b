"""A wheel's metadata as a [project] table, and the files that can stand for its values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from configparser import ConfigParser
from email.utils import getaddresses
from pathlib import Path

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .. import files
from ..dist.metadata import USUAL_LICENSE_FILES
from ..facts.versioning import VERSION_ASSIGNMENT
from .model import Keys, Run

_README_TYPES = {".md": "text/markdown", ".rst": "text/x-rst"}
_SCRIPT_GROUPS = {"console_scripts": "scripts", "gui_scripts": "gui-scripts"}


def read_metadata(info: Mapping[str, bytes]) -> tuple[Keys, str]:
    """From the files of a dist-info folder. The version's local part comes apart."""
    raw, _ = parse_email(info["METADATA"])
    version = Version(raw["version"])
    urls = {"Homepage": raw.get("home_page"), "Download": raw.get("download_url")}
    parser = ConfigParser(delimiters="=", interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_string(info.get("entry_points.txt", b"").decode())
    groups = {group: dict(parser[group]) for group in parser.sections()}
    extras: dict[str, list[str]] = {canonicalize_name(n): [] for n in raw.get("provides_extra", ())}
    for text in raw.get("requires_dist", ()):
        text = str(Requirement(text)).replace('"', "'")
        found = re.fullmatch(r"(.*?)(?: ?;| and) extra == '(.*)'", text)
        extras.setdefault(canonicalize_name(found[2]) if found else "", []).append(
            found[1] if found else text
        )
    readme = raw.get("description", "").replace("\r\n", "\n").strip("\ufeff \n")
    kind = raw.get("description_content_type", "").partition(";")[0].strip()
    project = {
        "name": raw["name"],
        "version": version.public,
        "description": " ".join(raw.get("summary", "").split()),
        "readme": readme and {"text": readme, "content-type": kind},
        "requires-python": ",".join(
            sorted(raw.get("requires_python", "").replace(" ", "").split(","))
        ),
        "license": _license(
            raw.get("license_expression") or raw.get("license", ""), raw.get("classifiers", [])
        ),
        "license-files": raw.get("license_files"),
        "authors": _people(raw.get("author", ""), raw.get("author_email", "")),
        "maintainers": _people(raw.get("maintainer", ""), raw.get("maintainer_email", "")),
        "keywords": raw.get("keywords"),
        "classifiers": raw.get("classifiers"),
        "dependencies": extras.pop("", None),
        "optional-dependencies": extras,
        "urls": {name: url for name, url in urls.items() if url} | raw.get("project_urls", {}),
        **{key: groups.pop(group, None) for group, key in _SCRIPT_GROUPS.items()},
        "entry-points": groups,
    }
    return {key: value for key, value in project.items() if value}, version.local or ""


def _license(text: str, classifiers: list[str]) -> str | Keys:
    # An expression may not stand beside classifiers of licences.
    if text and not any(line.startswith("License ::") for line in classifiers):
        try:
            return str(canonicalize_license_expression(text))
        except InvalidLicenseExpression:
            pass
    return text and {"text": text}


def _people(names: str, addresses: str) -> list[Keys]:
    pairs = [pair for pair in getaddresses([addresses.replace(";", ",")]) if "@" in pair[1]]
    pairs = [(name if name != "Unknown" else "", email) for name, email in pairs]  # ours for none
    people = [name.strip() for name in names.split(",") if name.strip()]
    if len(people) == len(pairs) and not any(name for name, _ in pairs):
        people, pairs = [], [(name, email) for name, (_, email) in zip(people, pairs, strict=True)]
    named = (({"name": name} if name else {}) | {"email": email} for name, email in pairs)
    return [*({"name": name} for name in people), *named]


def project_keys(root: Path, run: Run, stated: Keys | None, notes: list[str]) -> tuple[Keys, Keys]:
    """The keys to add to [project], and the table `version` if a file holds the version."""
    keys, local = dict(run.build.project), run.build.local_version
    if stated is not None:
        # As under setuptools, setup.py fills only what [project] leaves to it.
        dynamic = set(stated.get("dynamic", ()))
        dynamic |= {"scripts", "gui-scripts"} if "entry-points" in dynamic else set()
        keys = {name: keys[name] for name in keys if name in dynamic and name not in stated}
    read = [name for name in run.recording.read if Path(name).name not in ("setup.py", "PKG-INFO")]
    read = [
        name for name in read if (root / name).is_file() and (root / name).stat().st_size < 2**20
    ]
    usual = {path.name for pattern in USUAL_LICENSE_FILES for path in root.glob(pattern)}
    if set(keys.get("license-files", ())) == usual or isinstance(keys.get("license"), dict):
        keys.pop("license-files", None)  # which may not stand beside a text
    if readme := keys.get("readme"):
        holder = next((name for name in read if _text(root / name) == readme["text"]), "")
        kind = readme["content-type"] or _README_TYPES.get(Path(holder).suffix, "text/plain")
        keys["readme"] = ({"file": holder} if holder else readme) | {"content-type": kind}
        keys["readme"] = (
            holder if kind == _README_TYPES.get(Path(holder).suffix) else keys["readme"]
        )
    if "version" not in keys:
        return keys, {}
    public, full = keys["version"], f"{keys['version']}+{local}".rstrip("+")
    holders = {_version_in(root / name): name for name in reversed(read)}
    if full in holders or (local and full in _text(root / "setup.py")):
        return keys | {"version": full}, {"file": holders[full]} if full in holders else {}
    version = {"file": holders[public]} if public in holders else {}
    if version and re.fullmatch(r"[0-9a-f]{7,12}", local):
        version["local"] = "{git.sha}"
    elif local:
        notes.append(f"the version's +{local} is left out; see version.local")
    return keys, version


def _text(path: Path) -> str:
    return files.read_text(path).replace("\r\n", "\n").strip("\ufeff \n")


def _version_in(path: Path) -> str:
    assignment = VERSION_ASSIGNMENT.search(text := _text(path))
    try:
        return str(Version(assignment[1] if assignment else text))
    except InvalidVersion:
        return ""
