"""Writing a report: `report.html`, which stands alone, and its tables and figures as files."""

import json
import re
from pathlib import Path
from types import ModuleType

from knowe_jax.report.document import Document, Figure, every_part
from knowe_jax.report.results import REPORT_FILE, is_study
from knowe_jax.report.sessions import page as sessions_page
from knowe_jax.report.study import page as study_page
from knowe_jax.report.tables import Table
from knowe_jax.storage.files import Json, write_text
from knowe_jax.storage.folders import remove
from knowe_jax.storage.paths import Location

_LISTING = ".report-files.json"


def write_report(results: Json, folder: Location) -> Location:
    return write_document(_page_of(results).document(results), folder)


def terminal_text(results: Json) -> str:
    return "\n\n".join(map(str, _page_of(results).terminal_parts(results)))


def _page_of(results: Json) -> ModuleType:
    return study_page if is_study(results) else sessions_page


def write_document(document: Document, folder: Location) -> Location:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    files = {}
    for part in every_part(document.parts):
        if isinstance(part, Figure):
            files[f"figures/{_stem(part.name)}.svg"] = part.svg
        elif isinstance(part, Table) and part.name:
            forms = {"csv": part.csv(), "md": part.markdown(), "tex": part.latex()}
            files |= {f"tables/{_stem(part.name)}.{end}": text for end, text in forms.items()}
    _replace_files(folder, files)
    page = environment.get_template("page.html").render(document=document)
    write_text(folder / REPORT_FILE, page)
    return folder / REPORT_FILE


def _stem(name: str) -> str:
    return re.sub(r"[^\w+-]+", "-", name)[-100:]


def _replace_files(folder: Location, files: dict[str, str]) -> None:
    """Write `files`, and remove those that only an earlier report had. A user's own are left."""
    try:
        earlier = json.loads((folder / _LISTING).read_bytes())["files"]
    except (OSError, ValueError, KeyError, TypeError):
        earlier = []
    for path in (*folder.glob("tables/*"), *folder.glob("figures/*")):
        name = f"{path.parent.name}/{path.name}"
        if name in earlier and name not in files:
            remove(path)
    write_text(folder / _LISTING, json.dumps({"format": 1, "files": list(files)}))
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
