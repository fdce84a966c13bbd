import pytest

from knowe_jax import InputError, Manifest
from knowe_jax.classifier.state.names import Names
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


DAIRY = [("Dairy", "Oat milk"), ("Dairy", "Cream")]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".csv", "category,item name,price\nDairy,Oat milk,1\nDairy,Cream,2\n"),
        (".csv", "category,sku,price\nDairy,Oat milk,1\nDairy,Cream,2\n"),
        (".txt", "category,name,price\nDairy,Oat milk,1\nDairy,Cream,2\n"),
        (".txt", "Our list\nName, Price\nDairy/Oat milk, 1\nDairy/Cream, 2\n"),
        (".md", "| Category | Name |\n|:--|---|\n| Dairy | Oat milk |\n| Dairy | Cream |\n"),
        (".md", "# Shop\n## A remark\n## Dairy\n- Oat milk\n- [x] Cream\n"),
        (".txt", "**Dairy**\n1. Oat milk\n2. Cream\n"),
        (".txt", "Dairy:\nOat milk\nCream\n"),
        (".txt", "Dairy\n-----\nOat milk\nCream\n"),
        (".txt", "Dairy\n  * Oat milk\n  * Cream\n"),
        (".txt", "Dairy:\n* Oat milk\n* Cream\n"),
        (".txt", "Here is what we have:\n\n1.\tDairy\n   a. Oat milk\n   b. Cream\n"),
        (".md", "---\ntitle: Stock\n---\n- Dairy\n  Oat milk\n  **Cream**: a red tub\n"),
        (".txt", "Dairy\n├── Oat milk\n└── Cream\n"),
        (".txt", "Category  Name      Price\nDairy     Oat milk  1.29\nDairy     Cream     2\n"),
        (".csv", "category,class,label\nDairy,0,Oat milk\nDairy,1,Cream\n"),
        (".txt", "0 Dairy/Oat milk\n1 Dairy/Cream\n"),
        (".yaml", "nc: 2\nnames: [Dairy/Oat milk, Dairy/Cream]\n"),
    ],
)
def test_only_the_products_of_a_list_are_classes(tmp_path, suffix, text):
    (path := tmp_path / f"names{suffix}").write_bytes(text.encode())
    assert [x for x in read(path) if x != ("Dairy",)] == DAIRY


def test_each_heading_ends_the_one_before(tmp_path):
    text = "## Food\n### Fruit\nApple:\n  Gala\nPear\n### Bread\nRye\n"
    text += "## Toys\nCars:\nBus\nDolls:\nRag\n"
    (path := tmp_path / "names.md").write_text(text)
    assert " ".join(map(str, read(path))) == (
        "Food/Fruit/Apple Food/Fruit/Apple/Gala Food/Fruit/Pear Food/Bread/Rye "
        "Toys/Cars Toys/Cars/Bus Toys/Dolls Toys/Dolls/Rag"
    )


@pytest.mark.parametrize(
    ("name", "text", "message", "remedy", "expected"),
    [
        (
            "n.csv",
            "category,Ware\nA,x1\nA,yy\n",
            "--columns category,Ware",
            {"columns": "category,Ware"},
            "A/x1 A/yy",
        ),
        ("n.txt", "1\tAa\n2\tBb\n", "as in --columns 2", {"columns": "2"}, "Aa Bb"),
        ("n.txt", "A,red,1\nB,blue,2\n", "several columns", {"columns": "1"}, "A B"),
        (
            "n.csv",
            "name,price\nA,1\nTotal,7\n",
            "line 3.*--as-class Total",
            {"as_class": "Total"},
            "A Total",
        ),
        ("n.csv", "name,price\nA,1\nB,2\nTotal,3\n", "line 4.*--as-class Total", None, None),
        ("n.csv", "kind,name\nA,B\nA,C\nTotal,2\n", "line 4.*--as-class Total", None, None),
        ("n.csv", "kind;name;price\nA;B;1 €\nA total;;1 €\n", "--as-class 'A total'", None, None),
        ("n.txt", "Bread\n- Milk\n- Eggs\n", "line 2.*'Bread'.*indent it", None, None),
        ("n.md", "## Food\nBread\n\n1. Milk\n", "line 4.*'Bread'.*indent it", None, None),
        ("n.txt", "Food\n  Bread\n  * Milk\n", "line 3.*'Bread'.*indent it", None, None),
        ("n.csv", "name\nMilk 1/2 l\n", "line 2.*Write 'Milk 1//2 l'", None, None),
        ("n.txt", "Tea w/ lemon\n", "Write 'Tea w// lemon'", None, None),
        ("n.txt", "A\nTotal\n", "line 2.*--as-class Total", {"as_class": "Total"}, "A Total"),
        ("n.txt", "A/1.jpg\nB/2.jpg\n", "lists photos", None, None),
        ("n.txt", "{\\rtf1 Apple", "is a document", None, None),
        ("n.xlsx", "PK", "is a spreadsheet", None, None),
    ],
)
def test_an_ambiguous_list_gets_its_cause_and_a_remedy(
    tmp_path, name, text, message, remedy, expected
):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(path)
    assert not remedy or " ".join(map(str, read(path, **remedy))) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("n.csv", "name\nMilk 1//2 l\n", [("Milk 1/2 l",)]),
        ("n.csv", "kind,name\nA,Milk 1/2 l\nA,Jam 1//4\n", [("A", "Milk 1/2 l"), ("A", "Jam 1/4")]),
        ("n.txt", "Aisle 1\n  2 for 1\n", [("Aisle 1",), ("Aisle 1", "2 for 1")]),
        ("n.txt", "tench, Tinca tinca\nMilk 1,5%\n", [("tench, Tinca tinca",), ("Milk 1,5%",)]),
        ("n.csv", "Road\nPath\nLabel\nRiver\n", [("Road",), ("Path",), ("Label",), ("River",)]),
        ("n.txt", "Salt, fine\nRice, long\n", [("Salt, fine",), ("Rice, long",)]),
        ("n.yaml", "names: [label, box]", [("label",), ("box",)]),
        ("n.txt", "- Milk\n- Eggs\nBread\n", [("Milk",), ("Eggs",), ("Bread",)]),
        ("n.csv", "name\n'-18 frozen\n'Nduja\n", [("-18 frozen",), ("'Nduja",)]),
        ("n.txt", "Drinks > 7 Up\n", [("Drinks", "7 Up")]),
        ("n.csv", "name,n,price\nA,1,5\nB,1,6\nC Total,2,4\n", [("A",), ("B",), ("C Total",)]),
        ("n.txt", "name\na;b\nc;d\n", [("a;b",), ("c;d",)]),
        ("n.csv", "name,price\nA,1\nTotal Greek yoghurt,2\n", [("A",), ("Total Greek yoghurt",)]),
        ("n.txt", "7;rosales;rosaceae;malus;;apple\n", [("7;rosales;rosaceae;malus;;apple",)]),
    ],
)
def test_a_name_may_look_like_something_else(tmp_path, name, text, expected):
    (path := tmp_path / name).write_text(text)
    assert [*read(path)] == expected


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


@pytest.mark.parametrize(
    "text", ["Fruit: banana, lime\nMilk: oat\nBread: rye", "banana, lime, pear"]
)
def test_a_line_that_may_hold_several_classes_is_refused(tmp_path, text):
    (path := tmp_path / "names.txt").write_text(text)
    with pytest.raises(InputError, match="one class or several"):
        read(path)
    assert set(read(path, as_class="*")) == {(line,) for line in text.splitlines()}


def test_a_product_of_several_categories_gets_the_deepest(tmp_path):
    rows = 'Gala,"Sale, Food > Fruit"\nLime,"Fruit, Sale"\nMix,"Nuts\\, seeds"'
    (path := tmp_path / "names.csv").write_text(f"Name,Categories,Published\n{rows}")
    assert set(read(path)) == {("Food", "Fruit", "Gala"), ("Fruit", "Lime"), ("Nuts, seeds", "Mix")}
    path.write_text('Name,Categories\nMix,"Nuts, seeds"')  # Not WooCommerce's.
    assert set(read(path)) == {("Nuts, seeds", "Mix")}


def test_commas_under_a_heading_are_refused_and_after_a_number_are_not(tmp_path):
    (path := tmp_path / "names.txt").write_text("Fruit:\n  apple, lime, pear\nMilk:\n  oat")
    with pytest.raises(InputError, match="apple, lime, pear"):
        read(path)
    path.write_text("0: tench, Tinca tinca\n1: goldfish, Carassius auratus")
    assert set(read(path)) == {("tench, Tinca tinca",), ("goldfish, Carassius auratus",)}
