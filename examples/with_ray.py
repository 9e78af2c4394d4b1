"""Decide a Parquet set with Ray Data: python with_ray.py EXPORT INPUT OUTPUT

Every node must be able to read EXPORT and INPUT, and to write OUTPUT.
"""

import sys
from pathlib import Path

import pyarrow as pa
import ray

import grod


class Decide:
    """Ray makes one for each worker, and then calls it with batch after batch."""

    def __init__(self, export: Path) -> None:
        self.model = grod.load(export)

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self.model.decide_table(batch)


def main(export: str, source: str, output: str) -> None:
    ray.init()
    # Ray waits for ever if the workers leave it no CPU to read and write with.
    workers = ray.data.ActorPoolStrategy(size=int(ray.cluster_resources()["CPU"]) - 1)
    # Small files would otherwise be read as one block, which keeps only one worker busy.
    rows = ray.data.read_parquet(source).repartition(target_num_rows_per_block=1024)
    decided = rows.map_batches(
        Decide,
        fn_constructor_args=[Path(export).resolve()],
        compute=workers,
        num_cpus=1,
        batch_format="pyarrow",
    )
    decided.write_parquet(output, mode="error", min_rows_per_file=100_000)


if __name__ == "__main__":
    main(*sys.argv[1:])
