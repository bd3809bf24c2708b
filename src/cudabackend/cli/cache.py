"""`cudabackend cache`: shows or clears the cache that builds from here would use."""

from __future__ import annotations

from argparse import Namespace

from .. import files
from ..build import cache_for
from ..cache.store import Cache
from ..messages import say, size
from .locating import NoProject, facts_without_project, find_root, open_project
from .output import messages_aside, print_json, print_table


def run(arguments: Namespace) -> int:
    with messages_aside(arguments.json):
        try:
            facts = open_project(find_root(None), arguments).facts
        except NoProject:
            facts = facts_without_project(arguments)
    store = cache_for(facts)
    before = after = _sizes(store)
    if arguments.action == "clear":
        for _, _, path in store.entries():
            files.remove(path)
        after = _sizes(store)
    freed = max(sum(before) - sum(after), 0)
    if arguments.json:
        print_json(
            {
                "folder": store.folder,
                "enabled": facts.config.cache,
                "entries": len(after),
                "bytes": sum(after),
                "limit": facts.config.cache_size,
                "freed": freed,
            }
        )
    elif arguments.action == "clear":
        say(f"cleared {size(freed)} from {store.folder}")
    else:
        print_table(
            "Cache" if facts.config.cache else "Cache (turned off by the setting 'cache')",
            [
                ("folder", store.folder),
                ("entries", f"{len(after):,}"),
                ("size", f"{size(sum(after))} of {size(facts.config.cache_size)}"),
            ],
        )
    return 0


def _sizes(store: Cache) -> list[int]:
    return [length for _, length, _ in store.entries()]
