"""The engines' peer, which uses every core itself: python one_process.py EXPORT INPUT OUTPUT"""

import sys
from pathlib import Path

from pyarrow import parquet

import grod


def main(export: str, source: str, output: str) -> None:
    model = grod.load(export)
    Path(output).mkdir()
    for file in sorted(Path(source).glob("*.parquet")):
        parquet.write_table(model.decide_table(parquet.read_table(file)), Path(output, file.name))


if __name__ == "__main__":
    main(*sys.argv[1:])
