import pytest
from owlvit_support import BLACK, scene
from support import COLOURS

THINGS = {"juice/orange": COLOURS["juice/orange"], "milk/oat": COLOURS["milk/oat"]}
PLACES = [(10, 10, 50, 60), (70, 20, 110, 70), (130, 10, 180, 50), (20, 80, 60, 130)]
SHADOW = (120, 90, 170, 125)


@pytest.fixture(autouse=True)
def _of_the_finder(finder_alone):
    pass


@pytest.fixture
def trays(tmp_path):
    """Write photos of four things and a shadow, with their manifest. Returns that and its rows."""

    def write(name="trays", count=3, seed=0):
        (folder := tmp_path / name).mkdir()
        rows = []
        for number in range(count):
            labels = [[*THINGS][(number + place) % 2] for place in range(4)]
            things = [*zip(PLACES, map(THINGS.get, labels), strict=True), (SHADOW, BLACK)]
            scene(things, seed=[seed, number]).save(folder / f"{number}.png")
            rows += [(f"{number}.png", x, *box) for x, box in zip(labels, PLACES, strict=True)]
        return manifest(folder / "boxes.csv", rows), rows

    write.manifest = manifest
    return write


@pytest.fixture
def shop(knowe, trays, tiny_encoder):
    said = knowe("new", trays(count=5)[0], "--model=m", f"--encoder={tiny_encoder}").out
    assert "what to find from 5 photos" in said
    trays("test", 2, seed=1)
    return lambda *arguments: knowe(*arguments, "--model=m")


def manifest(path, rows):
    lines = ["path,label,left,top,right,bottom", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines))
    return path
