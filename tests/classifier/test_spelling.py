import pytest

from knowe_jax.classifier.state.spelling import lookalikes
from knowe_jax.taxonomy import Label


def are_alike(known, new):
    return bool(lookalikes([Label("shop", new)], {Label("shop"), Label("shop", known)}))


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("Granny-Smith", "granny smith"),
        ("Granny-Smith", "GrannySmith."),
        ("Granny-Smith", "Grany-Smith"),
        ("Granny-Smith", "Granny-Smiht"),
        ("Granny-Smith", "Granny-Smyth"),
        ("Apple", "Apples"),
        ("Milk", "Mlik"),
        ("Caf\u00e9", "Cafe"),
        ("Ben's", "Ben\u2019s"),
        ("Oat milk", "Oat\u200b milk"),
        ("Size 1", "size1"),
    ],
)
def test_a_slip_is_noticed_either_way(known, new):
    assert are_alike(known, new) and are_alike(new, known)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("Size 1", "Size 2"),
        ("Size 12", "Size 21"),
        ("Size S", "Size M"),
        ("Shirt XL", "Shirt XXL"),
        ("Mark II", "Mark III"),
        ("Milk 1.5%", "Milk 15%"),
        ("SKU-00412", "SKU-0042"),
        ("1", "-1"),
        ("Milk", "Silk"),
        ("Pear", "Peas"),
        ("Melon", "Lemon"),
        ("House", "Mouse"),
        ("C", "C++"),
        ("\U0001f34e", "\U0001f350"),
        ("\u7ea2\u5bcc\u58eb\u82f9\u679c\u5927", "\u7ea2\u5bcc\u58eb\u82f9\u679c\u5c0f"),
    ],
)
def test_names_that_differ_on_purpose_are_not(known, new):
    assert not are_alike(known, new) and not are_alike(new, known)


def test_a_cousin_may_have_any_name_but_a_new_top_level_class_may_not():
    known = {Label("Juice"), Label("Juice", "Plain"), Label("Milk")}
    assert not lookalikes([Label("Milk", "plain")], known)
    assert lookalikes([Label("plain")], known) == {Label("plain"): Label("Juice", "Plain")}
