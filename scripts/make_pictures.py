"""Make the manual's pictures again, with the commands of its task pages.

    python scripts/make_pictures.py WORK COINS

WORK is a folder for the sample and the models. Whatever it already has is used as it is. COINS is
`skimage/data/coins.png` of scikit-image: Greek coins from Pompeii, in a photo of the Brooklyn
Museum's with no known copyright restrictions. It needs the extra `test`, and `chromium`.
"""

import contextlib
import io
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

PICTURES = Path(__file__).resolve().parents[1] / "docs/pictures"
KNOWE = [sys.executable, "-m", "knowe_jax"]
ENCODER = "--encoder dinov2-small"
# Model-labelled boxes for the photo's top two rows, by the rows' upper and lower edges.
COINS = {
    (0, 88): "21,32,67,77 81,39,120,74 132,28,179,74 192,30,240,73 255,34,297,72 305,16,365,72",
    (88, 152): "25,104,67,146 84,106,122,145 134,110,174,145 186,105,227,144 245,96,296,144 "
    "317,105,356,145",
}


def knowe(line: str, unless: str | None = None) -> None:
    if not (unless and Path(unless).exists()):
        subprocess.run([*KNOWE, *line.split()], check=True)


def save(name: str, image: Image.Image) -> None:
    image.thumbnail((1200, 1200))
    image.convert("RGB").save(PICTURES / name, quality=88, method=6)
    assert (PICTURES / name).stat().st_size < 150_000


def in_a_row(paths: list[Path], gap: int = 16) -> Image.Image:
    """Join square drawings, without their legends."""
    side = Image.open(paths[0]).height
    row = Image.new("RGB", (len(paths) * (side + gap) - gap, side), "white")
    for number, path in enumerate(paths):
        row.paste(Image.open(path).crop((0, 0, side, side)), (number * (side + gap), 0))
    return row


@contextlib.contextmanager
def served(model: str, tab: str, photos: list[Path], height: int) -> Iterator[Page]:
    command = [*KNOWE, "serve", "--model", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1100, "height": height})
                page.goto(f"{address}#{tab}", timeout=300_000)
                with page.expect_file_chooser() as chooser:
                    page.click(f"#{tab}-choose")
                chooser.value.set_files(photos)
                yield page
        finally:
            server.terminate()


def screenshot(page: Page) -> Image.Image:
    page.wait_for_timeout(2000)
    whole = Image.open(io.BytesIO(page.screenshot()))
    return whole.crop((0, 0, whole.width, whole.height - 42))  # The next panel starts there.


def main(work: Path, coins: Path) -> None:
    expect.set_options(timeout=300_000)
    knowe(f"demo {work} --sample-only")
    with contextlib.chdir(work):
        knowe(f"new products --model shop {ENCODER}", unless="shop")
        knowe("teach new-products --model shop")
        with served("shop", "identify", sorted(Path("unsorted").iterdir())[:4], 700) as page:
            expect(page.locator(".card").last).to_contain_text("%")
            save("sort.webp", screenshot(page))

        knowe(f"new trays/boxes.csv --model shelf {ENCODER}", unless="shelf")
        knowe("find shelf.jpg --model shelf --draw found", unless="found")
        save("find.webp", Image.open("found/shelf-found.jpg"))
        with served("shelf", "find", [Path("shelf.jpg")], 640) as page:
            expect(page.locator(".box").first).to_be_visible()
            save("page.webp", screenshot(page))

        knowe(f"new --normal good-parts --model parts {ENCODER}", unless="parts")
        knowe("find parts-to-check --model parts --draw flaws", unless="flaws")
        save("inspect.webp", in_a_row(sorted(Path("flaws").glob("*.jpg"))))

        rows, photo = ["path,label,left,top,right,bottom"], Image.open(coins)
        for (top, bottom), boxes in COINS.items():  # Each row is a training photo of its own.
            alone = Image.new("L", photo.size, 60)
            alone.paste(photo.crop((0, top, photo.width, bottom)), (0, top))
            alone.save(f"row-{top}.png")
            rows += [f"row-{top}.png,coin,{box}" for box in boxes.split()]
        Path("coins.csv").write_text("\n".join(rows))
        knowe(f"new coins.csv --model coins {ENCODER}", unless="coins")
        with served("coins", "find", [coins], 660) as page:
            expect(page.locator(".box").first).to_be_visible()
            save("coins.webp", screenshot(page))

        knowe("run example", unless="runs/example/report.html")
        shutil.copyfile("runs/example/figures/accuracy.svg", PICTURES / "reproduce.svg")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
