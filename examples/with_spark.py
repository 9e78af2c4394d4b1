"""Decide a Parquet set with Spark: spark-submit with_spark.py EXPORT INPUT OUTPUT

Only the driver reads EXPORT. The executors need grod and the export's requirements.
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import grod


def decide(rows: DataFrame, model: grod.Classifier) -> DataFrame:
    # Each Python worker loads a broadcast once, and keeps it from task to task.
    shared = rows.sparkSession.sparkContext.broadcast(model)

    def decide_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from shared.value.decide_table(batch).to_batches()

    schema = model.decide_table(rows.limit(0).toArrow()).schema
    return rows.mapInArrow(decide_partition, from_arrow_schema(schema))


def main(export: str, source: str, output: str) -> None:
    spark = SparkSession.builder.appName("grod").getOrCreate()
    decide(spark.read.parquet(source), grod.load(export)).write.parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
