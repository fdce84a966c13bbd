import numpy as np
import pytest

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.lessons import placing
from knowe_jax.classifier.store.model_file import FORMAT
from knowe_jax.storage.arrays import load_arrays, save_arrays

EYE = np.eye(8)


@pytest.fixture(scope="module")
def shop():
    classes = ["Apple/Granny-Smith", "Apple/Ben\u2019s", ("Milk", "1/2 fat"), ("A/B",)]
    return Classifier.new(EYE[:4], classes)


def test_a_test_is_matched_with_the_models_spelling(shop):
    result = shop.evaluate(2 * EYE[:2], ["apple/granny smith", "BEN'S"])
    assert (result.fine, result.fine_photos, result.lacking) == (100, 2, ())


def test_a_test_lists_the_labels_that_the_model_lacks(shop, caplog):
    result = shop.evaluate(EYE[:3], ["Apple/Grany-Smith", "Apple/Cox", "Bread"])
    assert result.lacking == ("Apple/Cox", "Apple/Grany-Smith", "Bread")
    assert "lacks Apple/Cox, Apple/Grany-Smith" in caplog.text and "is nearly" in caplog.text


def test_quotes_and_invisible_characters_make_no_twins(shop):
    taught = shop.teach(EYE[[6, 4, 5]], ["Apple/Ben's", "Apple/x\u200b", "Apple/\ufeffx"])
    assert taught.classes["Apple"] == ("Ben\u2019s", "Granny-Smith", "x")
    assert taught.photo_counts["Apple", "x"] == taught.photo_counts["Apple", "Ben\u2019s"] == 2
    assert Classifier.fit(EYE[:2], ["Ben's", "Ben\u2019s"]).classes == {"Ben's": ()}
    assert shop.forget("Ben's").classes["Apple"] == ("Granny-Smith",)


@pytest.mark.parametrize(
    "name",
    ["1//2 fat", "/Milk/1//2 fat", "1/2 fat", "Milk/1/2 fat", "/Milk/1/2 fat", "A/B", "/A//B"],
)
def test_a_name_with_a_slash_can_be_forgotten(shop, name):
    assert shop.classes.keys() - shop.forget(name).classes == {"Milk" if "fat" in name else "A/B"}


def test_a_slash_within_a_name_has_one_spelling(shop):
    taught = shop.teach(EYE[4:6], ["Milk/Oat 1//2 l", "A//B/C"]).move("Granny-Smith", "Red//Green")
    new = {("Milk", "Oat 1/2 l"), ("A/B", "C"), ("Apple", "Red/Green")}
    assert set(taught.photo_counts) - set(shop.photo_counts) == new
    assert taught.history[-1].classes == ("Apple/Granny-Smith", "Apple/Red//Green")
    assert taught.predict(EYE[5], within="A//B")[0].lineage == ("A/B", "C")
    for change in (lambda x: shop.teach(EYE[4:5], [x]), lambda x: shop.move("Milk", x)):
        with pytest.raises(InputError, match="Write 'Oat 1//2 l' if it belongs to the name"):
            change("Oat 1/2 l")


def test_the_history_of_an_earlier_format_keeps_a_name_with_a_slash(shop, tmp_path):
    shop.save(tmp_path)
    arrays, header = load_arrays(path := tmp_path / "classifier.safetensors", FORMAT)
    header["history"][0]["classes"] = [x.replace("//", "/") for x in shop.history[0].classes]
    save_arrays(path, arrays, header | {"format": 3})
    assert "Milk/1//2 fat" in Classifier.load(tmp_path).forget("Apple").history[0].classes


def test_too_many_classes_are_refused(monkeypatch):
    monkeypatch.setattr(placing, "MOST_CLASSES", 3)
    with pytest.raises(InputError, match="more than 3 classes"):
        Classifier.new(EYE[:4], list("abcd"))


def test_saving_never_drops_anothers_undo(shop, tmp_path):
    shop.save(tmp_path)
    mine = Classifier.load(tmp_path).forget("A/B")
    mine.save(tmp_path)
    mine.undo().save(tmp_path)
    mine.save(tmp_path, overwrite=True)
    Classifier.update(tmp_path, Classifier.undo)
    with pytest.raises(InputError, match="was changed after this one was loaded"):
        mine.forget("Milk").save(tmp_path)
