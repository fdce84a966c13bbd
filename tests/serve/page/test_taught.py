"""Cards are drawn from what the server says is taught, and names are taken as typed."""

import pytest
from playwright.sync_api import expect
from support import COLOURS

from knowe_jax import Classifier

ORANGE, GREEN = COLOURS["juice/orange"], (20, 220, 20)


def correct(user, name, parent=None):
    user.press("Correct it")
    user.dialog.get_by_label("Name").fill(name)
    if parent:
        user.dialog.get_by_label("Inside").fill(parent)
    user.press("Teach")


def test_a_corrected_photo_stays_so_in_every_tab_and_after_a_reload(serve, visit, shots):
    server, photo = serve(), shots(ORANGE)
    anna, ben, before = visit(server), visit(server), server.stored()
    anna.drop(photo)
    ben.drop(photo)
    correct(anna, "oat")
    expect(ben.cards).to_contain_text("Taught as oat")
    expect(anna.button("Correct it")).to_be_focused()
    (guess,) = Classifier.load(server.folder).predict(
        Classifier.load(server.folder).embed(photo[0][1])
    )
    assert guess.label == "orange"  # By itself, the head still thinks so.

    ben.press("Correct it")
    ben.pick("Name", "milk/plain")
    ben.press("Teach")
    expect(anna.cards).to_contain_text("Taught as milk › plain")
    anna.page.reload()
    anna.drop(photo)
    expect(anna.cards).to_contain_text("Taught as milk › plain")
    expect(anna.button("Confirm")).to_have_count(0)
    anna.button("Take back").dblclick()
    anna.is_told("Took back 1 photo of milk/plain")
    expect(ben.button("Confirm")).to_be_visible()
    assert server.stored() == before


def test_discover_sets_taught_photos_aside_and_follows_a_forget(serve, visit, shots):
    server, pile = serve(), shots(GREEN, 10, "green")
    server.send("/teach", pile[:2], label="pea")
    server.send("/teach", shots(ORANGE), label="pea")  # So that green is no longer what it knows.
    user = visit(server, "discover")
    assert {0, 1} <= {*server.send("/discover", pile).json()["known"]}
    user.drop([*pile[:2], *shots((20, 20, 20), 7, "black")])
    expect(user.page.locator("#found summary")).to_have_text(["Already known 2"])
    group = user.page.locator(".group")
    user.press("Name this group")
    user.dialog.get_by_label("Name").fill("coal")
    user.dialog.get_by_label("Inside").fill("")
    user.press("Teach")
    expect(group).to_contain_text("Taught as coal")
    assert server.stored()["pea"] == 3
    Classifier.update(server.folder, lambda model: model.forget("coal"))
    expect(user.button("Name this group")).to_be_visible()
    expect(group.get_by_text("Taught as")).to_be_hidden()
    user.press("Label them")
    expect(user.cards.locator(".guesses")).to_have_count(7)


def test_a_name_is_one_name_and_its_parent_has_a_field(serve, visit, shots):
    server = serve()
    user, before = visit(server), {*Classifier.load(server.folder).photo_counts}
    user.drop(shots(ORANGE))
    names = [
        ("Coffee w/ milk", None),
        ("Salt/Pepper mix", "Spice w/"),
        ('<b>Öl & "Co"</b>', "MILK"),
    ]
    for number, (name, parent) in enumerate(names):
        correct(user, name, parent)
        if number:
            user.press("Go ahead")  # The last name loses its only photo.
        expect(user.cards.locator("h3")).to_have_text(name)
        above = {None: (), "MILK": ("milk",)}.get(parent, (parent,))
        assert {*Classifier.load(server.folder).photo_counts} - before == {
            (*above, name),
            above,
        } - before - {()}

    correct(user, "   ")
    expect(user.dialog.get_by_role("alert")).to_have_text("The name is empty. Type one.")
    user.dialog.get_by_label("Name").fill("OAT")
    expect(user.dialog).to_contain_text("More of the known class milk › oat")
    user.pick("Inside", "juice")
    user.press("Teach")
    expect(user.dialog.get_by_role("alert")).to_contain_text("There is already milk › oat")
    user.dialog.get_by_label("Name").fill('<b>Öl & "Co"</b>.')
    user.pick("Inside", "milk")
    user.press("Teach")
    expect(user.dialog.get_by_role("alert")).to_contain_text("is nearly")
    assert "//" not in user.page.locator("body").text_content()


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_change_that_is_sent_twice_is_made_once(serve, visit, shots, is_lost):
    server = serve()
    user, sent = visit(server, "classes"), []
    for old, new in (("oat", "soya"), ("orange", "lime")):
        user.row(old).click()
        user.press("Rename")
        user.page.keyboard.type(f"{new}\n")
        expect(user.row(new)).to_be_focused()

    def lose_the_first_answer(route):
        sent.append(route.fetch())
        route.abort() if len(sent) == 1 else route.fulfill(response=sent[-1])

    undo = user.button("Undo", user.page.locator("header"))
    if is_lost:
        user.page.route("**/undo", lose_the_first_answer)
    undo.click() if is_lost else undo.dblclick(delay=100)
    user.is_told("Undone: Renamed juice/orange to lime")
    expect(undo).to_be_focused()
    assert {"milk/soya", "juice/orange"} <= server.stored().keys() and len(sent) == 2 * is_lost


def test_an_old_token_is_told_in_the_pages_words(serve, visit, shots):
    server = serve(token="a-token-for-the-tests")
    user = visit(server)
    user.dialog.get_by_label("Token").fill("a-token-for-the-tests")
    user.keys("Enter")
    expect(user.page.locator("#model-size")).to_contain_text("classes")
    user.page.evaluate("sessionStorage.setItem('token', 'an older one')")
    user.drop(shots(ORANGE))
    expect(user.cards).to_contain_text("The server has another token now")
