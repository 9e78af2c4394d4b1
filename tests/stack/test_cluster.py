import pyarrow as pa
import pytest
from pyarrow import parquet
from sentence_transformers import SentenceTransformer

import grod
from grod.data.limits import MAX_CELL_CHARS
from tests import tiny

TEXTS = tiny.texts(1000, seed=1)[0] + tiny.off_topic(300)
BAD = [None, b"", b" \n", b"caf\xe9", b"fee " * MAX_CELL_CHARS]


def write_days(folder, days):
    """A set partitioned by day, with an id for each row. Gives the texts, by id."""
    every = []
    for day, (texts, more) in enumerate(days):
        (folder / f"day={day}").mkdir(parents=True)
        ids = pa.array(range(len(every), len(every) + len(texts)), pa.int64())
        table = pa.table(
            {"id": ids, "text": pa.array(texts, pa.binary()).view(pa.string()), **more}
        )
        parquet.write_table(table, folder / f"day={day}" / "part.parquet")
        every += texts
    return every


def read_sorted(folder):
    files = sorted(folder.glob("*.parquet"))
    # Refuses files whose columns differ in type.
    return pa.concat_tables(map(parquet.read_table, files)).sort_by("id")


@pytest.mark.parametrize("example", ["with_ray.py", "with_spark.py"])
def test_an_engine_decides_a_partitioned_set(example, export, run, tmp_path):
    days = [[], BAD, [None], [*TEXTS[:5], *BAD, *TEXTS[5:9]], *(TEXTS[i::6] for i in range(6))]
    texts = write_days(tmp_path / "tickets", [(each, {}) for each in days])
    noted = run(example, export, "tickets", "decided")

    rows = read_sorted(tmp_path / "decided").drop_columns("text").to_pylist()
    assert [row["id"] for row in rows] == list(range(len(texts)))
    assert [int(row["day"]) for row in rows] == [i for i, day in enumerate(days) for _ in day]
    expected = grod.load(export).decide([text if isinstance(text, str) else None for text in texts])
    assert [row["label"] for row in rows] == [each.label for each in expected]
    assert {row["label"] for row in rows} == {*tiny.TOPICS, None}
    assert [bool(row["error"]) for row in rows] == [text in BAD for text in texts]

    # Spark's driver loads it too.
    assert len(noted["load"]) == len(set(noted["load"])) == (2 if "ray" in example else 3)
    assert not noted["torch"]


def test_ray_embeds_a_set_to_train_on_and_to_decide(backbone, run, tmp_path, grod_cli):
    texts, labels = tiny.texts(100)
    days = [(texts[i::2], {"label": labels[i::2]}) for i in range(2)]
    write_days(tmp_path / "tickets", [*days, (BAD[:4], {"label": ["login"] * 4})])
    run("with_ray_embedding.py", "tickets", "vectors", backbone("bert"))

    files, router = sorted((tmp_path / "vectors").glob("*.parquet")), tmp_path / "router"
    trained = grod_cli("train", *files, "--vector-column", "vector", "-o", router)
    assert trained.status == 0, trained.err
    assert "skipped 4 of 304 rows" in trained.err

    new, truth = tiny.texts(20, seed=1)
    found = grod.load(router).predict(SentenceTransformer(backbone("bert")).encode(new))
    assert sum(a == b for a, b in zip(found, truth, strict=True)) > 0.8 * len(truth)

    rows = grod.load(router).decide_table(read_sorted(tmp_path / "vectors")).to_pylist()
    assert [row["error"] for row in rows] == [None] * 300 + ["it has no vector"] * 4
    assert [row["input_error"] for row in rows[299:]] == [
        None,
        *["the text is empty"] * 3,
        "the text is not valid UTF-8",
    ]
    assert sum(row["best_guess"] == row["input_label"] for row in rows) > 290
