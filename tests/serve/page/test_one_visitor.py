"""The page's jobs.

A browser is slow to start, so there are few tests and each goes a long way.
"""

import base64
import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from support import COLOURS, png

from knowe_jax import Classifier

GREEN, BLACK = (20, 220, 20), (20, 20, 20)
ORANGE, BLUE = COLOURS["juice/orange"], COLOURS["milk/plain"]
BROKEN = ("notes.jpg", b"not a photo")
MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}


def test_photos_are_identified_and_a_correction_teaches(serve, visit, shots):
    server = serve()
    user, before = visit(server), server.stored()
    user.drop([*shots(ORANGE), *shots(GREEN, 1, "green"), BROKEN])
    known, new, broken = (user.cards.nth(row) for row in range(3))
    expect(known.locator("h3")).to_have_text("orange")
    [answer] = server.send("/predict", shots(ORANGE)).json()
    expect(known.locator(".guesses li")).to_contain_text([x["coarse"] for x in answer["top"]])
    expect(broken).to_contain_text("not a picture")

    user.press("orange", known)
    expect(user.dialog).to_contain_text("Red speaks for orange, and against")
    expect(user.dialog.get_by_alt_text("The evidence")).to_have_js_property("naturalWidth", 40)
    user.press("Close")

    new.locator(".changes").get_by_role("button").first.click()
    user.dialog.get_by_label("Name").fill("lime")
    user.pick("Inside", "milk")
    expect(user.dialog).to_contain_text("A new class, milk › lime, from 1 photo.")
    user.press("Teach")
    expect(new.locator("h3")).to_have_text("lime")
    expect(new).to_contain_text("Taught")
    assert server.stored() == before | {"milk/lime": 1}
    user.press("Undo", user.notice)
    expect(new).not_to_contain_text("Taught")
    expect(new.locator("h3")).not_to_have_text("lime")
    assert server.stored() == before

    user.press("Confirm", known)
    user.press("Teach")
    user.is_told("Taught juice/orange")
    assert server.stored() == before | {"juice/orange": 5}  # It is added, and replaces nothing.

    user.press("Use the camera")
    user.press("Take a photo")
    expect(user.cards.first.get_by_alt_text("camera-1.jpg")).to_be_visible()
    expect(user.cards.first.locator(".guesses li")).to_have_count(3)
    assert user.page.locator("#camera video").evaluate("(x) => x.srcObject") is None


def test_the_page_shrinks_no_picture_that_would_lose_by_it(serve, visit):
    noise = np.random.default_rng(0).integers(0, 256, (800, 900), np.uint8)
    files = [png(noise * np.uint16(16))]
    for pixels in (np.dstack([np.full_like(noise, 255), noise]), noise):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        files.append(content.getvalue())
    is_kept = """async (text) => {
      const file = new File([Uint8Array.from(atob(text), (x) => x.charCodeAt())], "a.png");
      const script = document.querySelector("script[src]").src;
      return await (await import(new URL("photos.js", script))).photoOf(file).blob === file;
    }"""
    page = visit(serve()).page
    assert [page.evaluate(is_kept, base64.b64encode(x).decode()) for x in files] == [
        True,
        True,
        False,
    ]


def test_a_large_photo_counts_once_moves_and_is_redone(serve, visit, shots):
    server, photo = serve(), shots(ORANGE, size=(1200, 900))  # The page would shrink it.
    Classifier.update(server.folder, lambda model: model.teach([photo[0][1]], ["orange"]))
    user, before = visit(server, **PHONE), server.stored()
    user.drop(photo)
    expect(user.cards).to_contain_text("Taught as orange")
    user.press("Correct it")
    user.dialog.get_by_label("Name").fill("oat")
    user.press("Teach")
    user.is_told("1 photo moved from juice/orange to milk/oat.")
    user.press("Undo", user.notice)
    user.is_told("Undone")
    assert server.stored() == before and user.fits()
    user.page.locator("#redo").click()  # There is no room to name the change, so it asks.
    expect(user.dialog).to_contain_text("Taught milk/oat from 1 photo")
    user.press("Redo", user.dialog)
    user.is_told("Redone: Taught milk/oat")
    assert server.stored() == before | {"juice/orange": 4, "milk/oat": 5}


def test_the_tree_is_rearranged_and_names_stay_text(serve, visit, shots):
    server = serve()
    user, before = visit(server, "classes"), server.stored()
    dialog, [(_, green)] = user.dialog, shots(GREEN)
    user.press("Add a class")
    dialog.get_by_label("Name").fill("ornage")
    user.pick("Inside", "juice")
    user.press("Teach")
    expect(dialog.get_by_role("alert")).to_contain_text("learns from photos")
    photos = [("first.png", green), ("again.png", green), (f"{MARKUP}.jpg", b"?"), *shots(BLUE)]
    user.choose("Add photos", photos, dialog)
    user.press("Remove photo-0.png")
    user.press("Teach")
    expect(dialog.get_by_role("alert")).to_contain_text("nearly 'juice/orange'")
    assert server.stored() == before
    user.press("Use this name anyway")
    warnings = user.notice.get_by_role("listitem")
    expect(warnings).to_contain_text([f"Skipped {MARKUP}.jpg", "again.png of first.png"])
    assert server.stored() == before | {"juice/ornage": 1}

    user.press("Rename")
    dialog.get_by_label("New name").fill(MARKUP)
    user.press("Rename", dialog)
    expect(user.row(MARKUP)).to_be_focused()
    user.press("Move")
    user.pick("Destination", "milk")
    user.press("Move", dialog)
    expect(user.page.locator("#history")).to_contain_text(f"to milk/{MARKUP}")
    assert server.stored() == before | {f"milk/{MARKUP}": 1}
    user.page.get_by_role("link", name="Identify").click()
    user.choose("Choose photos", shots(GREEN))
    expect(user.cards.locator("h3")).to_have_text(MARKUP)
    assert user.page.locator('img[src="x"]').count() == 0

    user.page.get_by_role("link", name="Classes").click()
    user.press("Rename")
    dialog.get_by_label("New name").fill("oat")
    user.press("Rename", dialog)
    user.press("Merge them")
    expect(user.row("oat")).to_contain_text("5 photos")
    user.row("milk").click()
    user.press("Forget")
    expect(dialog).to_contain_text("the 2 classes inside it")
    user.press("Forget", dialog)
    expect(user.row("milk")).to_have_count(0)
    assert not any(name.startswith("milk") for name in server.stored())
    user.press("Undo", user.page.locator("header"))
    expect(user.row("milk")).to_be_visible()
    assert server.stored() == before | {"milk/oat": 5}


def test_a_group_is_found_and_named_on_a_phone(serve, visit, shots, hold):
    server, name = serve(), "unbroken" * 8
    user, before = visit(server, "discover", **PHONE), server.stored()
    encoder = hold(server.live.served.batcher, "_features")
    pile = [BROKEN, *shots(GREEN, 8, "green"), *shots(ORANGE, 2), *shots(BLACK, 6, "black")]
    user.choose("Choose a pile", pile)
    expect(user.page.locator("#discover-work")).to_contain_text("Looking at photos: 1 of 17")
    encoder.release()
    expect(user.page.locator("#found h2")).to_have_text("2 groups in 17 photos")
    expect(user.page.locator("#found summary")).to_have_text(["Already known 2", "Unreadable 1"])
    group = user.page.locator(".group").filter(has=user.page.get_by_alt_text("green-0.png"))
    user.press("green-3.png", group)
    user.press("Name this group", group)
    user.dialog.get_by_label("Name").fill(name)
    user.pick("Inside", "juice")
    assert user.fits()
    user.press("Teach")
    expect(group).to_contain_text(f"Taught as juice › {name}")
    assert server.stored() == before | {f"juice/{name}": 7}
    assert user.fits()
    user.press("Dismiss")  # Its warnings stay until then.

    user.page.get_by_role("link", name="Identify").tap()
    user.choose("Choose photos", shots(GREEN))
    expect(user.cards.locator("h3")).to_have_text(name)
    assert user.fits()
    user.page.get_by_role("link", name="Classes").tap()
    user.row(name).tap()
    expect(user.button("Forget")).to_be_visible()
    assert user.fits()


def test_the_keyboard_alone_signs_in_teaches_by_name_and_renames(serve, visit, reader):
    token = "a-token-for-the-tests"
    server = serve(reader, token)
    user = visit(server)
    page, field = user.page, user.dialog.get_by_label("Token")
    expect(field).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(user.dialog.get_by_role("alert")).to_contain_text("not the token")
    user.keys("ControlOrMeta+a")
    page.keyboard.type(f"{token}\n")
    expect(page.locator("#model-size")).to_have_text("2 classes")

    user.tab_to(page.get_by_role("link", name="Classes"))
    user.keys("Enter")
    user.tab_to(user.button("Add a class"))
    user.keys("Enter")
    page.keyboard.type("tea\n")
    expect(user.row("tea")).to_be_focused()
    assert ("tea",) in Classifier.load(server.folder).named
    user.keys("ArrowUp", "Enter")
    user.tab_to(user.button("Rename"))
    user.keys("Enter", "Escape")
    expect(user.row("milk")).to_be_focused()
    user.tab_to(user.button("Rename"))
    user.keys("Enter")
    page.keyboard.type("cream\n")
    expect(user.row("cream")).to_be_focused()
    assert server.stored().keys() == {"cream", "juice", "tea"}

    page.evaluate("sessionStorage.setItem('token', 'as after a restart with another')")
    user.tab_to(user.button("Undo", page.locator("header")))
    user.keys("Enter")
    expect(field).to_be_focused()


def test_a_read_only_page_follows_the_model_and_tells_of_trouble(serve, visit, shots):
    server = serve(read_only=True)
    user = visit(server, "classes")
    page, banner = user.page, user.page.locator("#trouble")
    Classifier.update(server.folder, lambda model: model.move("oat", "soya"))
    user.row("soya").click()
    for name in ("Add a class", "Rename", "Undo"):
        expect(user.button(name)).to_have_count(0)

    page.get_by_role("link", name="Identify").click()
    page.context.set_offline(True)
    user.drop(shots(ORANGE))
    expect(user.cards).to_contain_text("cannot be reached")
    expect(banner).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    user.press("Ask again")
    expect(user.cards.locator("h3")).to_have_text("orange")
    expect(user.cards.get_by_role("button")).to_have_text(["orange"])  # It only shows why.
    expect(banner).to_be_hidden()
