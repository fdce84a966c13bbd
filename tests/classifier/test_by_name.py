"""Names and photos in one model, in a made-up space where a name points to its class's photos."""

import numpy as np
import pytest
from support import unit, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.embedding import texts as reading
from knowe_jax.taxonomy import Label

CLASSES = ["fruit/gala", "fruit/fuji", "fruit/cox", "dairy/milk", "dairy/cream", "dairy/kefir"]
RANDOM = np.random.default_rng(0)
AXES = np.linalg.qr(RANDOM.normal(size=(32, 32)))[0]
KINDS = {"fruit": AXES[0], "dairy": AXES[1]}
OWN = {name.split("/")[1]: AXES[2 + number] for number, name in enumerate(CLASSES)}
COMMON, OF_TEXTS = AXES[8], AXES[9]


def photos(classes, count, seed=0):
    labels = [name for name in classes for _ in range(count)]
    centres = [COMMON + 0.6 * KINDS[x.split("/")[0]] + 0.4 * OWN[x.split("/")[1]] for x in labels]
    noise = np.random.default_rng(seed).normal(size=(len(labels), 32))
    return unit(centres + 0.07 * noise * (1 - np.abs(OF_TEXTS))), labels


QUERIES, TRUTH = photos(CLASSES, 20, seed=1)


def text_feature(text):
    meant = sum((KINDS | OWN).get(word.strip(","), 0) for word in set(text.split()))
    code = np.random.default_rng(list(text.encode())).normal(size=22) @ AXES[10:]
    return unit(0.05 * OF_TEXTS + 0.03 * COMMON + 0.15 * meant + 0.004 * code)


@pytest.fixture
def new(tiny_siglip, monkeypatch):
    """Makes models with fits of SigLIP's size. `new.read` lists the texts that they read."""

    def make(*arguments, **options):
        return Classifier.new(*arguments, encoder=tiny_siglip, texture=False, **options)

    def embed_texts(_, texts):
        make.read += texts
        return np.stack([text_feature(text) for text in texts])

    make.read = []
    monkeypatch.setattr(reading, "embed_texts", embed_texts)
    monkeypatch.setattr(reading, "logit_scale_and_bias", lambda _: (25.0, -16.0))
    return make


def answers(model, queries=QUERIES, **options):
    return ["/".join(x.lineage) for x in model.predict(queries, **options)]


def right(model):
    return np.array(answers(model)) == TRUTH


def test_names_alone_are_a_softmax_of_the_encoders_own_logits(new):
    texts = np.stack([text_feature(f"a photo of {' '.join(x.split('/')[::-1])}") for x in CLASSES])
    odds = np.exp(25 * QUERIES @ texts.T)
    found = new(names=CLASSES).predict(QUERIES)
    assert ["/".join(x.lineage) for x in found] == [CLASSES[i] for i in odds.argmax(1)]
    np.testing.assert_allclose([x.confidence for x in found], odds.max(1) / odds.sum(1), atol=1e-4)


@pytest.mark.parametrize("count", [1, 5, 30])
def test_neither_photographed_nor_named_siblings_drown_the_others(new, count):
    by_class = right(new(*photos(CLASSES[::2], count), names=CLASSES[1::2])).reshape(6, -1).mean(1)
    assert by_class.min() >= 0.8


def test_photos_overrule_a_wrong_name(new):
    features, labels = photos(CLASSES, 8)
    swap = {"fruit/gala": "fruit/fuji", "fruit/fuji": "fruit/gala"}
    model = new(names=CLASSES).teach(features, [swap.get(x, x) for x in labels])
    assert np.mean(np.array(answers(model)) == [swap.get(x, x) for x in TRUTH]) > 0.95


@pytest.mark.parametrize("form", ["SKU-{1}", "{0}/SKU-{1}"])
def test_meaningless_names_change_no_answer(new, form, monkeypatch):
    features, labels = photos(CLASSES, 2)
    codes = [form.format(x.split("/")[0], 1000 + CLASSES.index(x)) for x in labels]
    read = new(features, codes).predict(QUERIES)
    monkeypatch.setattr(reading, "embed_texts", lambda _, texts: np.zeros((len(texts), 32)))
    unread = new(features, codes).predict(QUERIES)
    assert [x.lineage for x in read] == [x.lineage for x in unread]


def test_named_children_take_their_photographed_parents_photos(new):
    features, labels = photos(CLASSES, 10)
    model = new(features, [x.split("/")[0] for x in labels]).teach(names=CLASSES)
    assert right(model).mean() > 0.9
    assert set(answers(model, caution=20)) == {"fruit", "dairy"}


def test_the_order_of_names_and_photos_does_not_matter(new):
    lesson, names = photos(CLASSES[:4], 3), CLASSES[3:]
    models = (
        new(*lesson, names=names),
        new(*lesson).teach(names=names),
        new(names=names).teach(*lesson),
    )
    sure = [[x.confidence for x in model.predict(QUERIES)] for model in models]
    np.testing.assert_allclose(sure[1:], [sure[0]] * 2, atol=1e-4)


def test_rearranging_and_adding_photos_read_no_name_again(new, tmp_path):
    first = new(names=dict.fromkeys(CLASSES) | {"SKU-0042": "dairy kefir"}).forget("kefir")
    assert "a photo of sku 0042, dairy kefir" in new.read and answers(first)[-1] == "SKU-0042"
    new.read.clear()
    model = first.move("gala", "dairy/").move("gala", "Royal").move("fuji", "cox", merge=True)
    model.teach(*photos(["dairy/milk"], 2)).save(tmp_path)
    model = Classifier.load(tmp_path)
    assert answers(model)[0] == "dairy/Royal" and answers(model)[40] == "fruit/cox" and not new.read
    assert model.forget("milk").named == model.named - {("dairy", "milk")}
    assert model.undo().undo().undo().undo().predict(QUERIES) == first.predict(QUERIES)


def test_a_picture_like_nothing_named_or_seen_is_unfamiliar(new):
    for model in (new(names=CLASSES), new(*photos(CLASSES, 1))):
        found = model.predict(np.r_[QUERIES, [COMMON + 0.5 * AXES[20]]])
        assert [x.unfamiliar for x in found] == [False] * len(QUERIES) + [True]


@pytest.mark.parametrize("name", ["other", "Other_fruit", "none of these", "not a fruit", "Misc."])
def test_a_name_for_the_rest_is_said_to_need_photos(tiny_siglip, caplog, name):
    model = Classifier.new(names=["mother of pearl", "knot", name], encoder=tiny_siglip)
    assert [x.classes for x in model.notes if x.kind == "catch-all"] == [(name,)]
    assert f"teach {name} from photos" in caplog.text


@pytest.mark.parametrize(
    "name", ["5f3c-77;magnoliopsida;rosales;rosaceae;malus;;red apple", "n07742313 red apple"]
)
def test_ids_and_ranks_are_not_read_aloud(name):
    assert reading.prompt(Label(name)) == "a photo of red apple"


def test_an_encoder_without_a_text_tower_refuses_names(tiny_encoder):
    for attempt in (
        lambda: Classifier.new(names=["a"], encoder=tiny_encoder),
        lambda: Classifier.new(np.eye(2), ["a", "b"]).teach(names=["c"]),
    ):
        with pytest.raises(InputError, match=r"cannot read names.*siglip2-base"):
            attempt()
    with pytest.raises(InputError, match="nothing to learn"):
        Classifier.new()


def test_the_commands_take_a_list_and_show_what_each_class_came_from(knowe, tiny_siglip, tmp_path):
    (tmp_path / "names.txt").write_text("juice/orange\njuice/plain\nX-0042\n")
    write_photos(tmp_path / "all", ["juice/orange"], count=2)
    made = knowe("new", "all/juice", "--names=names.txt", "--model=m", f"--encoder={tiny_siglip}")
    assert made.status == 0 and "X-0042 may say too little" in made.err
    (tmp_path / "more.txt").write_text("lime\n")
    assert knowe("teach", "--names=more.txt", "--under=juice", "--model=m").status == 0
    shown = knowe("info", "--model=m").out
    assert "orange (2, and its name)" in shown and "|-- lime (its name alone)" in shown
    assert knowe("predict", "all", "--model=m").status == 0
