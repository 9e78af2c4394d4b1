"""Embed a Parquet set's column `text` with Ray Data, and train on the vectors:

python with_ray_embedding.py INPUT VECTORS [BACKBONE]
grod train VECTORS/*.parquet --vector-column vector -o router

To decide on new texts, embed them in the same way and give their vectors to with_ray.py, whose
comments explain the steps that the two share.
"""

import sys

import pyarrow as pa
import ray
from sentence_transformers import SentenceTransformer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MOST_CHARACTERS = 20_000  # The encoder reads fewer, but would tokenise all of a huge text.


def read(cell: pa.Scalar) -> tuple[str, str | None]:
    """A cell's text, and why it is unusable if it is."""
    try:
        text = (cell.as_py() or "").strip()[:MOST_CHARACTERS]
    except UnicodeDecodeError:
        return "", "the text is not valid UTF-8"
    return text, None if text else "the text is empty"


class Embed:
    def __init__(self, backbone: str) -> None:
        self.encoder = SentenceTransformer(backbone)

    def __call__(self, batch: pa.Table) -> pa.Table:
        """`vector` and `error` take the text's place. Training skips a row with no vector."""
        rows = [read(cell) for cell in batch["text"]]
        encoded = iter(self.encoder.encode([text for text, error in rows if not error]))
        vectors = [None if error else next(encoded) for _, error in rows]
        return (
            batch.drop_columns("text")
            .append_column("vector", pa.array(vectors, pa.list_(pa.float32())))
            .append_column("error", pa.array([error for _, error in rows], pa.string()))
        )


def main(source: str, output: str, backbone: str = MINILM) -> None:
    ray.init()
    workers = ray.data.ActorPoolStrategy(size=int(ray.cluster_resources()["CPU"]) - 1)
    rows = ray.data.read_parquet(source).repartition(target_num_rows_per_block=1024)
    embedded = rows.map_batches(
        Embed, fn_constructor_args=[backbone], compute=workers, num_cpus=1, batch_format="pyarrow"
    )
    embedded.write_parquet(output, mode="error", min_rows_per_file=100_000)


if __name__ == "__main__":
    main(*sys.argv[1:])
