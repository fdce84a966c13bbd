"""Two tabs and the command line on one model, and the page's harder moments."""

import http.client
import http.server
import itertools
import threading
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support import COLOURS

from knowe_jax import Classifier

ORANGE, OAT = COLOURS["juice/orange"], COLOURS["milk/oat"]
_DROP_WITH_A_LARGE_FILE = """(bytes) => {
  const dataTransfer = new DataTransfer();
  const megabyte = new Blob([new Uint8Array(2 ** 20)]);
  dataTransfer.items.add(new File(Array(300).fill(megabyte), "film.png"));
  dataTransfer.items.add(new File([new Uint8Array(bytes)], "good.png"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def add_photos(user, name, photos):
    if user.row(name).get_attribute("aria-expanded") != "true":
        user.row(name).click()
    user.press("Add photos")
    user.choose("Add photos", photos, user.dialog)
    user.press("Teach")


def test_nobody_undoes_anothers_change_unawares(serve, visit, shots):
    server = serve()
    anna, ben, before = visit(server, "classes"), visit(server, "classes"), server.stored()
    header = anna.page.locator("header")
    anna.row("oat").click()
    anna.press("Rename")
    anna.dialog.get_by_label("New name").fill("Milk 1/2 l")
    anna.press("Rename", anna.dialog)
    expect(ben.row("Milk 1/2 l")).to_be_visible()  # With no reload.
    assert ("milk", "Milk 1/2 l") in Classifier.load(server.folder).photo_counts
    expect(anna.button("Undo", header)).to_contain_text("Renamed milk/oat")
    add_photos(ben, "orange", shots(ORANGE))
    ben.is_told("Taught juice/orange")
    taught = server.stored()

    anna.press("Undo", header)
    expect(anna.dialog).to_contain_text("Taught juice/orange from 1 photo")
    expect(anna.dialog).to_contain_text("Someone else made it")
    expect(anna.dialog).to_contain_text("Yours is earlier: Renamed milk/oat")
    Classifier.update(server.folder, lambda model: model.forget("milk/plain"))
    anna.press("Undo", anna.dialog)
    expect(anna.dialog).to_contain_text("Forgot milk/plain")
    assert server.stored()["juice/orange"] == 5 and "milk/plain" not in server.stored()
    anna.press("Undo", anna.dialog)
    anna.is_told("Undone: Forgot milk/plain")
    assert server.stored() == taught

    expect(anna.page.locator("#history li").nth(2)).to_contain_text("by you")
    expect(anna.page.locator("#history li").nth(1)).not_to_contain_text("by you")
    expect(ben.page.locator("#undo")).to_contain_text("Taught juice/orange")
    ben.press("Undo", ben.page.locator("header"))
    ben.is_told("Undone: Taught juice/orange")
    anna.page.reload()
    expect(anna.button("Undo", header)).to_contain_text("Renamed milk/oat")
    anna.press("Undo", anna.page.locator("#history"))
    anna.is_told("Undone: Renamed")
    assert server.stored() == before


def test_a_dialog_that_was_overtaken_shows_what_changed_and_asks_again(serve, visit, shots):
    server, photos = serve(), shots(OAT, 3)
    anna, ben = visit(server, "classes"), visit(server, "classes")
    fault = anna.dialog.get_by_role("alert")
    anna.row("orange").click()
    anna.press("Merge")
    anna.pick("Into", "milk/oat")
    add_photos(ben, "oat", photos[:1])
    ben.is_told("Taught milk/oat")
    anna.press("Merge", anna.dialog)
    expect(fault).to_contain_text("milk/oat went from 4 to 5 photos")
    expect(fault.get_by_role("listitem")).to_contain_text(["Taught milk/oat from 1 photo"])
    assert "juice/orange" in server.stored()
    anna.press("Merge", anna.dialog)
    anna.is_told("Merged juice/orange into milk/oat")
    expect(anna.row("oat")).to_contain_text("9 photos")

    anna.press("Forget")
    expect(ben.row("oat")).to_contain_text("9 photos")
    add_photos(ben, "oat", photos[1:])
    expect(ben.row("oat")).to_contain_text("11 photos")
    anna.press("Forget", anna.dialog)
    expect(fault).to_contain_text("from 9 to 11 photos")
    expect(anna.dialog).to_contain_text("learned from 11 photos")
    expect(anna.button("Cancel")).to_be_focused()
    assert server.stored()["milk/oat"] == 11
    Classifier.update(
        server.folder, lambda model: model.move("juice", "drinks")
    )  # In nobody's way.
    anna.press("Forget", anna.dialog)
    anna.is_told("Forgot milk/oat")

    anna.row("drinks").click()
    anna.press("Forget")
    Classifier.update(server.folder, lambda model: model.move("drinks", "juice"))
    anna.press("Forget", anna.dialog)
    expect(fault).to_contain_text("Renamed drinks to juice")
    expect(anna.button("Forget", anna.dialog)).to_be_disabled()


@pytest.mark.parametrize("moment", ["teach", "_write"])
def test_a_cancelled_lesson_is_not_taught_or_can_be_undone(serve, visit, shots, hold, moment):
    server = serve()
    user, before, held = visit(server, "classes"), server.stored(), hold(Classifier, moment)
    add_photos(user, "orange", shots(ORANGE))
    expect(user.dialog).to_contain_text("Learning")
    held.wait_for_a_caller()
    with user.page.expect_response("**/cancel"):
        user.press("Cancel")
    held.release()
    if moment == "_write":
        user.is_told("It was too late to cancel. Taught juice/orange")
        user.press("Undo", user.notice)
    user.is_told("Undone" if moment == "_write" else "Cancelled. Nothing was changed.")
    server.live._writer.submit(int).result()  # All that was under way has ended.
    assert server.stored() == before


def test_a_file_of_300_mb_is_not_sent_and_the_rest_are(serve, visit, shots):
    server, [(_, good)] = serve(), shots(ORANGE)
    user = visit(server)
    user.page.evaluate(_DROP_WITH_A_LARGE_FILE, [*good])
    expect(user.cards.locator("h3")).to_have_text(["Cannot be read", "orange"])
    expect(user.cards.first).to_contain_text("over 32 MB")
    user.page.get_by_role("link", name="Discover").click()
    user.page.evaluate(_DROP_WITH_A_LARGE_FILE, [*good])
    expect(user.page.locator("#found summary").last).to_have_text("Unreadable 1")
    expect(user.page.locator("#found h2")).to_contain_text("in 2 photos")
    user.page.get_by_role("link", name="Classes").click()
    user.page.evaluate(_DROP_WITH_A_LARGE_FILE, [*good])
    user.pick("Name", "juice/orange")
    user.press("Teach")
    user.is_told("Skipped film.png: it is over 32 MB")
    assert server.stored()["juice/orange"] == 5


def test_an_unfamiliar_photo_is_named_in_one_step_moved_and_taken_back(serve, visit, shots, varied):
    server = serve(varied)
    user, before = visit(server), server.stored()
    corners = (shots(colour) for colour in itertools.product((0, 255), repeat=3))
    stranger = next(x for x in corners if server.send("/predict", x).json()[0]["unfamiliar"])
    user.choose("Choose photos", stranger)
    chooser = user.page.locator("input[type=file]")  # As iOS needs it, to offer the gallery too.
    assert chooser.get_attribute("capture") is None and "image/*" in chooser.get_attribute("accept")
    expect(user.cards.locator("h3")).to_have_text("Unfamiliar")
    user.cards.get_by_role("textbox").fill("Lime 1/2 kg")
    user.keys("Enter")
    expect(user.cards).to_contain_text("Taught as Lime 1/2 kg")
    assert Classifier.load(server.folder).photo_counts[("Lime 1/2 kg",)] == 1

    user.page.get_by_role("link", name="Classes").click()
    expect(user.page.locator("#estimate .figure")).to_contain_text("%")
    confused = user.page.get_by_role("list", name="Confused")
    expect(confused).to_contain_text("milk › plain taken for juice › plain")
    expect(user.page.get_by_role("list", name="Need photos")).to_contain_text("Lime 1/2 kg")
    user.page.get_by_role("link", name="Identify").click()
    user.press("Correct it")
    user.dialog.get_by_label("Name").fill("plain")
    expect(user.dialog.get_by_role("option")).to_have_text(["juice › plain", "milk › plain"])
    user.keys("ArrowDown", "ArrowDown", "Enter", "Enter")
    expect(user.dialog).to_contain_text(
        "That leaves Lime 1/2 kg with no photos, and so removes it."
    )
    assert "Lime 1/2 kg" in server.stored()
    user.press("Go ahead")
    expect(user.cards).to_contain_text("Taught as milk › plain")
    assert server.stored() == before | {"milk/plain": 9}
    user.press("Take back")
    user.is_told("Took back 1 photo of milk/plain")
    expect(user.cards.locator("h3")).to_have_text("Unfamiliar")
    assert server.stored() == before


def test_one_of_2000_classes_is_picked_by_keyboard(serve, visit, shop, tmp_path):
    model, rng = Classifier.load(shop), np.random.default_rng(0)
    labels = [(f"Aisle {i // 50}", f"Crème {i % 50}") for i in range(2000)]
    features = rng.normal(size=(2000, model._contents.dim))
    model.teach(features, labels, force=True).save(tmp_path / "large")
    server = serve(tmp_path / "large")
    user = visit(server, "classes")
    user.page.get_by_label("Search the classes").fill("oat milk")
    user.row("milk › oat").click()
    user.press("Move")
    options = user.dialog.get_by_role("option")
    user.page.keyboard.type("creme")
    expect(options).to_have_count(50)
    user.keys("Escape", "Enter")  # The list closes, and text that is no class is not sent.
    user.page.keyboard.type(" 41 aisle 37")
    expect(options).to_have_text(["Aisle 37 › Crème 41"])
    user.keys("Enter", "Enter")
    user.is_told("Moved milk/oat to Aisle 37/Crème 41/oat")


@pytest.fixture
def proxied(serve):
    """A server behind a proxy, which replaces the headers that a test puts in `rewrite`."""
    server, rewrite = serve(), {}

    class Proxy(http.server.BaseHTTPRequestHandler):
        def relay(self):
            link = http.client.HTTPConnection("127.0.0.1", server.client.base_url.port)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            link.request(self.command, self.path, body, {**self.headers, **rewrite})
            reply = link.getresponse()
            self.send_response_only(reply.status)
            for pair in reply.getheaders():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(reply.read())
            link.close()

    Proxy.do_GET = Proxy.do_POST = Proxy.relay
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield replace(server, address=f"http://127.0.0.1:{proxy.server_port}"), rewrite
        proxy.shutdown()


def test_behind_a_proxy_the_page_works_or_names_the_cause(proxied, visit, shots):
    server, rewrite = proxied
    rewrite["Host"] = "127.0.0.1"  # As nginx's $host.
    user = visit(server)
    user.drop(shots(ORANGE))
    expect(user.cards.locator("h3")).to_have_text("orange")
    rewrite["Host"] = server.client.base_url.netloc.decode()  # As its default.
    user.page.reload()
    user.drop(shots(ORANGE))
    expect(user.cards).to_contain_text("proxy_set_header Host $http_host")
