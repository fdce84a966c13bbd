"""The editor of boxes, by mouse and by finger."""

import io
import json
import zipfile

import numpy as np
import pytest
import supervision as sv
from owlvit_support import BLACK, scene
from playwright.sync_api import expect
from support import COLOURS

from knowe_jax import Classifier

PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
PLACES = [(20, 20, 60, 70), (110, 30, 150, 80)]


def tray(seed=0, form="PNG", more=()):
    things = [(box, COLOURS["juice/orange"]) for box in PLACES]
    scene([*things, *more], seed=seed).save(content := io.BytesIO(), form)
    return f"tray-{seed}.{form.lower()}", content.getvalue()


def stored(server):
    """The objects of each taught photo."""
    photos = Classifier.load(server.folder)._state.scenes.photos.values()
    return [sorted((x.corners, "/".join(x.label)) for x in own.boxes if x.label) for own in photos]


@pytest.mark.parametrize("by_touch", [False, True])
def test_taught_boxes_show_and_are_moved_resized_removed_and_drawn(serve, visit, by_touch):
    server, wrong = serve(), (60, 100, 100, 140)
    boxes = [{"box": x, "label": "can"} for x in (*PLACES, wrong)]
    server.send("/teach-boxes", [tray()], boxes=json.dumps(boxes))
    user = visit(server, "find", **PHONE if by_touch else {})
    page, press = user.page, user.page.touchscreen.tap if by_touch else user.page.mouse.click
    user.drop([tray()])
    expect(page.locator(".box.taught")).to_have_count(3)

    press(*user.at(80, 120))
    expect(page.locator(".box.chosen")).to_be_in_viewport()
    user.button("No object").scroll_into_view_if_needed()
    expect(page.locator(".box.chosen")).to_be_in_viewport(ratio=1)
    user.press("No object")
    page.locator(".board").first.scroll_into_view_if_needed()
    press(*user.at(40, 45))
    user.drag((user.at(40, 45), user.at(40, 105)), by_touch=by_touch)
    press(*user.at(130, 55))
    assert page.locator(".box.chosen").bounding_box()["x"] > user.at(100, 0)[0]
    user.drag((user.at(151, 81), user.at(171, 101)), by_touch=by_touch)
    if by_touch:
        user.press("Draw a box")
    user.drag((user.at(70, 5), user.at(100, 25)), by_touch=by_touch)
    expect(page.locator(".box")).to_have_count(3)
    user.press("Teach these boxes")
    expect(page.locator(".box.taught")).to_have_count(3)
    (own,) = stored(server)
    expected = [(20, 80, 60, 130), (70, 5, 100, 25), (110, 30, 170, 100)]
    np.testing.assert_allclose([x for x, _ in own], expected, atol=2)
    assert {x for _, x in own} == {"can"} and server.stored()["can"] == 3 and user.fits()

    user.press("Dismiss")
    board = page.locator("#sheets .board")
    board.scroll_into_view_if_needed()
    if by_touch:
        ways = (user.at(90, 140), user.at(60, 140)), (user.at(110, 140), user.at(140, 140))
        user.drag(*ways, by_touch=True)
    else:
        user.press("Zoom in")
    width = board.bounding_box()["width"]
    assert page.locator(".boxes").bounding_box()["width"] > 1.5 * width
    before, (x, y, *_) = board.evaluate("(x) => x.scrollLeft"), board.bounding_box().values()
    page.keyboard.down("Alt")
    user.drag(((x + width - 30, y + 30), (x + width - 110, y + 30)), by_touch=by_touch)
    assert board.evaluate("(x) => x.scrollLeft") > before + 30


def test_keys_name_boxes_undo_edits_and_nothing_is_lost_unasked(serve, visit):
    server = serve()
    user = visit(server, "find")
    page, counts = user.page, user.page.get_by_role("list", name="Counts")
    user.drop([tray(more=[((20, 120, 28, 128), COLOURS["juice/orange"])])])
    expect(user.button("juice › orange").first).to_be_visible()
    page.mouse.click(*user.at(40, 45))
    user.keys("ControlOrMeta+a")
    page.keyboard.type("can\n")
    expect(counts.get_by_role("listitem")).to_have_count(1)
    page.mouse.click(*user.at(130, 55))
    page.keyboard.type("jar")  # Without Enter.
    page.mouse.click(*user.at(40, 45))
    expect(counts).to_contain_text("jar1")
    page.keyboard.type("j")
    expect(page.get_by_role("option").first).to_have_text("jar")
    user.keys("Backspace", "Escape", "Escape")
    page.mouse.click(*user.at(40, 45))
    user.keys("1")
    expect(counts).to_contain_text("juice › orange1")
    user.keys("Delete")
    expect(counts).not_to_contain_text("orange")
    user.keys("ControlOrMeta+z")
    Classifier.update(server.folder, lambda model: model.move("orange", "mandarin"))
    expect(counts).to_contain_text("juice › mandarin1")

    user.drag((user.at(170, 120), user.at(175, 125)))
    user.keys("Escape")
    page.mouse.move(0, 0)
    expect(page.locator(".box.tiny").last).to_have_accessible_name("juice › mandarin")
    expect(page.locator(".box.tiny > span").last).to_be_hidden()
    expect(page.locator("#keys")).to_contain_text("Ctrl + Z")
    user.press("Close tray-0.png")
    user.press("Cancel")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda x: x.dismiss())
        page.evaluate("() => void setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    user.press("Close tray-0.png")
    user.press("Discard them")
    expect(page.locator(".box")).to_have_count(0)


def test_open_photos_follow_the_words_and_a_lesson_whose_warning_names_its_boxes(serve, visit):
    user = visit(serve(), "find")
    page, sheets = user.page, user.page.locator("#sheets .scene")
    user.drop([tray(0), tray(1, "TIFF", [((60, 100, 110, 140), BLACK)])])
    expect(sheets.last.locator("img")).to_have_js_property("naturalWidth", 200)
    expect(sheets.last).to_contain_text("2 objects")
    page.get_by_label("Look for").fill("shadow")
    user.keys("Enter")
    expect(sheets.last).to_contain_text("1 object.")
    page.get_by_label("Look for").fill("")
    user.keys("Enter")
    user.press("Choose all juice › orange: 2", sheets.first)
    page.keyboard.type("can\n")
    expect(sheets.first).to_contain_text("can2")
    user.keys("ControlOrMeta+Enter")
    user.press("Teach")
    user.is_told("count as one photo: box A of box B.")
    expect(sheets.first.locator(".box.flagged")).to_have_count(2)
    assert {*sheets.first.locator(".box.flagged").all_text_contents()} == {"A", "B"}
    expect(sheets.last.locator(".warning")).to_contain_text("Box another photo")
    assert page.evaluate("document.activeElement !== document.body")
    user.drop([tray(2)])
    expect(sheets.first).to_be_in_viewport()


def test_a_pile_comes_one_at_a_time_and_its_labels_are_downloaded(serve, visit, tmp_path):
    server, pile = serve(), [tray(seed) for seed in range(8)]
    user = visit(server, "find")
    page, sheets = user.page, user.page.locator("#sheets .scene")
    user.drop(pile)
    for turn, button in enumerate(["Teach these boxes", "Teach as empty"]):
        expect(sheets).to_have_accessible_name(pile[turn][0])
        user.press(button)
        if turn:
            user.press("Teach")
        expect(page.locator("#pile")).to_contain_text(f"{turn + 1} of 8 photos taught")
        if sheets.get_attribute("aria-label") == pile[turn][0]:  # A warning holds it.
            user.press("Next photo")

    (images := tmp_path / "images").mkdir()
    for row in range(2):
        (images / pile[row][0]).write_bytes(pile[row][1])
    for form in ("COCO", "YOLO"):
        with page.expect_download() as download:
            user.press(f"Download {form}")
        download.value.save_as(tmp_path / form)
    zipfile.ZipFile(tmp_path / "YOLO").extractall(tmp_path)
    for own in (
        sv.DetectionDataset.from_coco(str(images), str(tmp_path / "COCO")),
        sv.DetectionDataset.from_yolo(
            *(str(tmp_path / x) for x in ("images", "labels", "data.yaml"))
        ),
    ):
        full, empty = (own.annotations[str(images / pile[row][0])].xyxy for row in range(2))
        assert own.classes == ["juice/orange"] and not len(empty)
        np.testing.assert_allclose(
            sorted(full.tolist()), [x for x, _ in stored(server)[0]], atol=0.01
        )
