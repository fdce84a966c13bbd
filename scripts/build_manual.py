"""Build the manual as a site in `build/manual`. It fails on a broken link or anchor.

    pip install ".[docs]" && python scripts/build_manual.py

Pages link to each other and to the code by relative paths, as a git host wants them. Zensical reads
one folder, so this gathers the pages and all that they link to in `build/pages`, at the same paths.
A line that only links to a package's `__init__.py` is replaced by the body of its docstring.
"""

import argparse
import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import knowe_jax
from knowe_jax.main import _parser

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "build/pages"
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
PACKAGE = re.compile(r"(?m)^\[.*\]\((\S+/__init__\.py)\)$")
LISTINGS = {".py": "python", ".toml": "toml", ".yaml": "yaml", ".conf": "nginx", "": "text"}
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"


def write(name: Path, text: str) -> None:
    (PAGES / name).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / name).write_text(text, encoding="utf-8")


def public_names() -> str:
    names = sorted(set(knowe_jax.__all__) - {"Classifier", "__version__"}, key=str.lower)
    return "\n".join(f"::: knowe_jax.{name}" for name in names)


def gather(page: Path) -> None:
    """Copy a page, and whatever it links to. Source files become pages that show them."""
    name = page.relative_to(ROOT)
    if (PAGES / name).exists():
        return
    write(name, "")  # Pages link in circles.

    def follow(link: re.Match[str]) -> str:
        target = (page.parent / link[0]).resolve()
        if not target.is_file():
            return link[0]  # Zensical reports it, with its line.
        path = target.relative_to(ROOT)
        if target.suffix in LISTINGS:
            listing = f"````{LISTINGS[target.suffix]}\n{target.read_text('utf-8')}````"
            write(Path(f"{path}.md"), f"{UNSEARCHED}# `{path.as_posix()}`\n\n{listing}\n")
            return f"{link[0]}.md"
        if target.suffix == ".md":
            gather(target)
        else:
            (PAGES / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(target, PAGES / path)
        return link[0]

    def docstring(link: re.Match[str]) -> str:
        whole = ast.get_docstring(ast.parse((page.parent / link[1]).read_text("utf-8")))
        return whole.partition("\n\n")[2]

    text = page.read_text("utf-8").replace("<!-- The other public names. -->", public_names())
    write(name, LINK.sub(follow, PACKAGE.sub(docstring, text)))


def commands() -> str:
    """Return a page with the `--help` of every command."""
    os.environ |= {"COLUMNS": "80", "NO_COLOR": "1"}
    (choice,) = (x for x in _parser()._actions if isinstance(x, argparse._SubParsersAction))
    return "# Command line\n" + "".join(
        f"\n## knowe {name}\n\n```text\n{parser.format_help()}```\n"
        for name, parser in choice.choices.items()
    )


def main() -> int:
    config = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]
    listed = set(re.findall(r"[\w/-]+\.md", str(config["nav"])))
    written = {path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md")}
    if unlisted := sorted(written - listed):
        sys.exit(f"Add to `nav` in zensical.toml: {', '.join(unlisted)}")

    shutil.rmtree(PAGES, ignore_errors=True)
    write(Path("commands.md"), commands())
    for name in sorted(listed - {"commands.md"}):
        gather(ROOT / name)
    build = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    return subprocess.run(build, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
