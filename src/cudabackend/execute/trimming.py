"""Trims the passes of one file, with the help of what this build has read from other files."""

from __future__ import annotations

import gc
import os

from ..trim import Trimmer, Untrimmable, memo
from .context import Context
from .preprocessing import Pass
from .store import Store, key_of

_MEMO = key_of("memo")
_WORTH_SAVING = 10_000  # newly read pieces; fewer are read again faster than all are saved


def trim_in_place(passes: list[Pass], context: Context, others_follow: bool) -> None:
    gc.disable()  # collecting among a million live objects would double the time
    store = Store(f"{context.build_dir}/memo")
    if saved := store.get(_MEMO):
        memo.load(saved[1])
    known = memo.count()
    trimmer = Trimmer([os.fsencode(folder).decode("latin-1") for folder in context.library_dirs])
    try:
        for index, (text, macros) in enumerate(passes):
            passes[index] = Pass(trimmer.trim(text, device_pass=bool(macros)), macros)
    except (AssertionError, LookupError, RecursionError, ValueError) as error:
        raise Untrimmable(f"the scanner failed: {error!r}") from error
    if others_follow and memo.count() - known > _WORTH_SAVING:
        store.put(_MEMO, None, memo.dumped())
    memo.forget()
