import pytest

from knowe_jax import InputError, Manifest
from knowe_jax.classifier.classes.names import Names
from knowe_jax.data.name_lists import read_names

PLAIN = {("Fruit", "Gala"): "", ("Fruit", "Crème, 1 kg"): ""}
DESCRIBED = PLAIN | {("Fruit", "Gala"): "red & round"}


def read(path, **options):
    return {Names(()).place(x): note for x, note in read_names(Manifest(path, **options))}


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        (".txt", "Fruit/Gala\nFruit/Crème, 1 kg\n", PLAIN),
        (".txt", "\ufeffName\r\n# Ours\r\n\r\nFruit > Gala \r\n Fruit / Crème, 1 kg", PLAIN),
        (".md", "Fruit:\n  - Gala\n  - Crème, 1 kg\n", PLAIN | {("Fruit",): ""}),
        (".txt", "```text\r\nFruit/Gala\r\nFruit/Crème, 1 kg\r\n```", PLAIN),
        (".csv", 'Fruit/Gala\n"Fruit/Crème, 1 kg"\n', PLAIN),
        (".csv", "Price list\n\nSKU;Category;Name\n1;Fruit;Gala\n2;Fruit;Crème, 1 kg\n", PLAIN),
        (".txt", "label\tdescription\nFruit/Gala\tred & round\nFruit/Crème, 1 kg\n", DESCRIBED),
        (
            ".csv",  # Shopify's, where a variant has a row without a title.
            "Handle,Title,Body (HTML),Type\ng,Gala,<p>red &amp; round</p>,Fruit\n"
            'g,,,\nc,"Crème, 1 kg",,Fruit',
            DESCRIBED,
        ),
        (".json", '[{"name": "Fruit/Gala"}, {"name": "Fruit/Crème, 1 kg"}]', PLAIN),
        (".json", '["Fruit/Gala", "Fruit/Crème, 1 kg"]', PLAIN),
    ],
)
def test_a_list_reads_alike_however_it_is_written(tmp_path, suffix, text, expected):
    (path := tmp_path / f"names{suffix}").write_bytes(text.encode())
    assert read(path) == expected


def test_other_columns_and_encodings_can_be_named(tmp_path):
    (path := tmp_path / "n.csv").write_text("Gang;Ware\nFruit;Gala\nFruit;Crème, 1 kg\n", "cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    with pytest.raises(InputError, match="several columns, and none called name"):
        read(path, encoding="cp1252")
    assert read(path, encoding="cp1252", columns="Gang,Ware") == PLAIN


def test_a_missing_or_empty_list_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a file"):
        read(tmp_path)
    for name in ("n.txt", "n.csv"):
        (tmp_path / name).write_text("\n")
        with pytest.raises(InputError, match="names no class"):
            read(tmp_path / name)
