"""What a reading leaves out, and why."""

import collections
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from knowe_jax.errors import first_few
from knowe_jax.runtime.progress import log


class Reason(NamedTuple):
    """`things` is a plural, such as `points`. Only what a person may miss is a warning."""

    things: str
    remedy: str = ""
    level: int = logging.WARNING

    def tell(self, news: str) -> None:
        log.log(self.level, "%s", f"{news} {self.remedy}".strip())


NO_CLASS = Reason("photos that have no class")
EXCLUDED = Reason("hidden or excluded files", level=logging.DEBUG)


@dataclass(frozen=True, eq=False)
class Account:
    """Every listed file counts as skipped until something uses it, so that none is overlooked."""

    skipped: dict[Reason, list[str]] = field(default_factory=dict)
    _presumed: dict[Path, Reason] = field(default_factory=dict)
    _settled: set[Path] = field(default_factory=set)

    def presume(self, reason: Reason, files: Iterable[Path]) -> None:
        """Say why these files are skipped, should nothing use them. The last word counts."""
        self._presumed.update(dict.fromkeys(files, reason))

    def use(self, files: Iterable[Path]) -> None:
        self._settled.update(file.absolute() for file in set(files))

    def skip(self, reason: Reason, items: Iterable[Path | str]) -> None:
        """Each item is a file, or a place in one."""
        if items := [*items]:
            self.use(x for x in items if isinstance(x, Path))
            self.skipped.setdefault(reason, []).extend(map(str, items))
            reason.tell(f"Passing over {reason.things} ({len(items):,}): {first_few(items, 3)}.")

    def close(self) -> None:
        unused = collections.defaultdict(list)
        for file, reason in self._presumed.items():
            if file.absolute() not in self._settled:
                unused[reason].append(file)
        for reason, files in unused.items():
            self.skip(reason, files)
