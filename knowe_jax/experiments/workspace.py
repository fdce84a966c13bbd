"""A run's output folder.

Each stage of work lives in a folder named by a hash of all that it depends on. So a rerun finds
what is still valid, a changed setting starts new folders, and nothing is ever mixed.
"""

import itertools
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowe_jax.errors import DamagedError
from knowe_jax.progress import log
from knowe_jax.report.results import REPORT_FILE, RESULTS_FILE, load_results
from knowe_jax.storage import digest, read_json, write_json

FORMAT = 1


@dataclass(frozen=True)
class Workspace:
    folder: Path

    def stage(self, kind: str, name: str, depends_on: Mapping[str, Any]) -> Path:
        """Return the folder of one stage, with a note in it of what it depends on."""
        path = self.folder / kind / f"{name}-{digest(FORMAT, depends_on)[:12]}"
        if not (path / "stage.json").exists():
            write_json(path / "stage.json", {"format": FORMAT, "depends_on": dict(depends_on)})
        return path

    def announce_changes(self, settings: Mapping[str, Any]) -> None:
        """Name the settings that differ from those of the last run here, and remember these."""
        path = self.folder / "last-run.json"
        now = json.loads(json.dumps(settings))
        try:
            before = read_json(path, FORMAT).get("settings", {})
        except (FileNotFoundError, DamagedError):
            before = {}
        if changed := [name for name in now if before.get(name, now[name]) != now[name]]:
            log.info("Changed since the last run in %s:", self.folder)
            for name in changed:
                log.info("  %s: %s -> %s", name, json.dumps(before[name]), json.dumps(now[name]))
            log.info("Work that does not depend on these is reused. The rest is kept apart.")
        write_json(path, {"format": FORMAT, "settings": now})

    def publish(self, results: dict[str, Any]) -> None:
        """Write `results.json`. Results that it does not contain are first copied to `earlier/`."""
        if self._would_lose(json.loads(json.dumps(results))):
            names = (self.folder / "earlier" / str(number) for number in itertools.count(1))
            archive = next(path for path in names if not path.exists())
            archive.mkdir(parents=True)
            for name in (RESULTS_FILE, REPORT_FILE):
                if (self.folder / name).exists():
                    shutil.copy2(self.folder / name, archive / name)
            log.info("The earlier results are kept in %s.", archive)
        write_json(self.folder / RESULTS_FILE, results)

    def _would_lose(self, new: dict[str, Any]) -> bool:
        if not (self.folder / RESULTS_FILE).exists():
            return (self.folder / REPORT_FILE).exists()
        try:
            old = load_results(self.folder)
        except ValueError:
            return True
        lists = {"methods": None, "seeds": None}
        same_settings = old["config"] | lists == new["config"] | lists
        return not same_settings or any(run not in new["runs"] for run in old["runs"])
