"""Counting what passes in a video."""

import pytest
from playwright.sync_api import expect
from support import COLOURS, write_video
from tracking_support import frames, passing, sprite

from knowe_jax.classifier.answers.counting.counter import Counter
from knowe_jax.classifier.answers.objects.finder import Finder

THING = sprite(COLOURS["juice/orange"])


def belt(path):
    things = [(THING, passing(20)), (THING, passing(80, 0.5, -80)), (THING, passing(20, 2))]
    return path.name, write_video(path, [*frames(things, 5.2)], rate=10).read_bytes()


def test_the_route_gives_totals_and_tracks(serve, tmp_path):
    server, video = serve(), belt(tmp_path / "belt.mp4")
    found = server.send("/count", [video], lines=["96,0,96,128"], zones="0,0,192,0,96,64").json()
    assert [x["path"] for x in found["tracks"]] == ["belt.mp4"] * 3
    assert sum(x["lines"][0]["right"] for x in found["totals"]) == 2
    assert sum(x["zones"][0]["count"] for x in found["totals"]) == 2
    for route in ("/count", "/stills"):
        assert "Cannot read a.mp4" in server.send(route, [("a.mp4", b"?")]).json()["detail"]
    assert "two ends" in server.send("/count", [video], lines="1").json()["detail"]


@pytest.mark.parametrize("name", ["belt.webm", "belt.ts"])  # Chromium cannot play the second.
def test_frames_are_boxed_a_line_is_drawn_and_the_totals_come(serve, visit, tmp_path, name):
    server = serve()
    page = (user := visit(server, "count")).page
    user.choose("Choose a video", [belt(tmp_path / name)])
    for seconds, count in ((1, 2), (3, 1)):
        page.get_by_label("Time").fill(str(seconds))
        user.press("Box this frame")
        sheet = page.get_by_role("article", name=f"{name} at {seconds}.0 s")
        expect(sheet.locator(".box")).to_have_count(count + (seconds == 3))
        for number in range(sheet.locator(".box").count()):
            sheet.locator(".box").nth(number).click()
            page.keyboard.type("crate\n")
        user.press("Teach these boxes", sheet)
        if seconds == 1:  # It asks only about a new class.
            user.press("Teach")
        expect(sheet).to_contain_text("Taught")
    page.locator(".lines").scroll_into_view_if_needed()
    area = page.locator(".lines").bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] * 0.9)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] * 0.15, steps=3)
    page.mouse.up()
    user.press("Count")
    expect(page.get_by_role("list", name="Totals")).to_have_text("crate3Line 1: 1 left, 2 right")


def test_counting_shows_progress_and_is_cancelled(serve, visit, hold, tmp_path):
    user, detecting = visit(serve(), "count"), hold(Finder, "detect")
    stopping = hold(Counter, "stop")
    user.drop([belt(tmp_path / "belt.webm")])
    user.press("Line down")
    user.press("Count")
    expect(user.page.locator("#count-work")).to_contain_text("0 of 6")
    stopping.release()
    user.press("Cancel")
    stopping.wait_for_a_caller()
    detecting.release()
    expect(user.button("Count")).to_be_enabled()
    expect(user.page.locator("#count-totals")).to_be_empty()
