"""Finding objects, and correcting their boxes."""

import io
import json

from owlvit_support import FLAWS, board, scene
from PIL import Image
from playwright.sync_api import expect
from support import COLOURS

from knowe_jax import Classifier

BOXES = [(10, 10, 50, 60), (70, 20, 110, 70), (130, 10, 180, 50)]


def tray():
    things = zip(BOXES, [COLOURS["juice/orange"]] * 2 + [COLOURS["milk/oat"]], strict=True)
    scene(things).save(content := io.BytesIO(), "PNG")
    return "tray.png", content.getvalue()


def test_the_routes_find_teach_and_take_back(serve):
    server = serve()
    before, (broken, *found) = server.stored(), server.send("/find", [("a", b"?"), tray()]).json()
    assert (broken["row"], [(x["row"], x["size"]) for x in found]) == (0, [(1, [200, 150])] * 3)
    expected = Classifier.load(server.folder).find(tray()[1])
    assert [(x["box"], x["label"]) for x in found] == [([*x.box], x.label) for x in expected]
    boxes = [{"box": box, "label": "can"} for box in BOXES]
    for bad, words in (("[1]", "Send JSON"), ('[{"box": [9, 9, 1, 1], "label": "x"}]', "swapped")):
        assert words in server.send("/teach-boxes", [tray()], boxes=bad).json()["detail"]
    server.send("/teach-boxes", [tray()], boxes=json.dumps(boxes))
    assert server.stored() == before | {"can": 3}
    server.send("/forget-photos", [tray()])
    assert server.stored() == before and not Classifier.load(server.folder).boxed_photos


def test_boxes_are_corrected_deleted_drawn_and_taught(serve, visit):
    server = serve()
    user, before = visit(server, "find"), server.stored()
    page, counts = user.page, user.page.get_by_role("list", name="Counts").get_by_role("listitem")
    user.drop([tray()])
    expect(page.locator(".box")).to_have_count(3)
    area = page.locator(".boxes").bounding_box()

    def at(x, y):
        return area["x"] + x / 200 * area["width"], area["y"] + y / 150 * area["height"]

    for place, name in (((30, 40), "orange"), ((90, 40), "plain")):
        page.mouse.click(*at(*place))
        page.keyboard.type(name)
        page.get_by_role("option", name=f"juice › {name}").click()
    page.mouse.click(*at(150, 30))
    user.press("No object")
    page.mouse.move(*at(120, 130))
    page.mouse.down()
    page.mouse.move(*at(60, 90))
    page.mouse.up()
    page.keyboard.type("Cream 1/2 l")
    user.keys("Tab")
    page.keyboard.type("milk\n")
    expect(user.button("milk › Cream 1/2 l")).to_be_focused()
    user.keys("ArrowRight", "Shift+ArrowRight")
    expect(counts).to_contain_text(["juice › orange1", "juice › plain1", "milk › Cream 1/2 l1"])
    user.press("Teach these boxes")
    expect(user.dialog).to_contain_text("3 boxes")
    user.press("Teach")
    expect(page.locator("#sheets .scene")).to_contain_text("Taught")
    assert server.stored() == before | {"juice/orange": 5, "juice/plain": 5, "milk/Cream 1/2 l": 1}
    (stored,) = Classifier.load(server.folder)._state.scenes.photos.values()
    assert [61, 90, 122, 130] in stored.corners.tolist() and (~stored.is_object).sum() == 1

    Classifier.update(server.folder, lambda model: model.move("orange", "mandarin"))
    expect(counts.first).to_contain_text("juice › mandarin1")
    expect(page.locator("#find-screen.filled")).to_have_count(1)
    page.locator("#sheets").get_by_role("button", name="Close").click()
    expect(page.locator("#find-screen.filled")).to_have_count(0)


def test_a_finder_that_misses_much_says_so_and_a_photo_is_taught_as_empty(serve, visit):
    server = serve()
    for seed in range(2):
        scene([], seed=seed).save(content := io.BytesIO(), "PNG")
        boxes = json.dumps([{"box": BOXES[seed], "label": "dent"}])
        server.send("/teach-boxes", [("bare.png", content.getvalue())], boxes=boxes)
    user = visit(server, "find")
    Image.new("RGB", (200, 150), (90, 128, 128)).save(content := io.BytesIO(), "PNG")
    user.drop([("empty.png", content.getvalue())])
    expect(user.page.locator("#sheets .scene")).to_contain_text("0 objects")
    expect(user.page.locator("#sheets .scene .warning")).to_contain_text("It misses many objects")
    user.press("Teach as empty")
    user.press("Teach")
    expect(user.page.locator("#sheets .scene")).to_contain_text("Taught")
    *_, last = Classifier.load(server.folder)._state.scenes.photos.values()
    assert last.marks.is_empty


def test_good_parts_are_taught_and_a_flaw_in_another_is_boxed_and_named(serve, visit):
    def file(seed, flaws=()):
        board(seed, flaws)[0].save(content := io.BytesIO(), "PNG")
        return f"{seed}.png", content.getvalue()

    user = visit(server := serve(), "classes")
    user.press("Add a class")
    user.choose("Add photos", [file(seed) for seed in range(9)])
    user.dialog.get_by_label("Name").fill("board")
    user.dialog.get_by_label("These are good parts").check()
    user.press("Teach")
    user.is_told("too few")
    user.page.get_by_role("link", name="Find").click()
    user.drop([file(9)])
    user.press("Teach as good")
    user.press("Teach")
    user.is_told("board has 10 photos of good parts")
    user.drop([file(20, [FLAWS["rust"]])])
    user.press("Unfamiliar", sheet := user.page.locator("#sheets .scene").first)
    user.page.keyboard.type("rust\n")
    user.press("Teach these boxes", sheet)
    user.press("Teach")
    expect(sheet).to_contain_text("Taught")
    model = Classifier.load(server.folder)
    assert model.normal_photos == {("board",): 10} and model.photo_counts[("rust",)] == 1
