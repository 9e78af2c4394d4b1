"""The public data sets, read from a local folder or else from the Hugging Face hub."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from grod.data import Examples, Modality, read_examples
from grod.errors import InputError, option


@dataclass(frozen=True)
class PublicSet:
    title: str
    folder: str  # under --data
    modality: Modality
    hub: str | None  # NAME:CONFIG
    rows: Mapping[str, int]  # of each published split
    hub_splits: Mapping[str, str] = field(default_factory=dict)  # where the hub's name differs
    label_column: str = "label"
    # The column that names each row's split, where the hub keeps them all in one table.
    split_column: str | None = None

    def has(self, split: str, root: Path | None) -> bool:
        if root is not None and (root / self.folder).is_dir():
            return _find(root / self.folder, split) is not None
        return split in self.rows

    def read(self, split: str, root: Path | None, labelled: bool) -> Examples:
        """All of a data set's splits come from one place, so that none can overlap another."""
        if root is not None and (root / self.folder).is_dir():
            if (path := _find(root / self.folder, split)) is None:
                raise InputError(
                    f"{root / self.folder} has no split '{split}'. Add a table such as "
                    f"{split}.parquet, or a folder named {split} that holds class folders."
                )
            # A table of intents must not pass for one of domains; other labels have many names.
            required = self.label_column if self.split_column else None
            return self._read(path, labelled, required)
        if self.hub is None:
            raise InputError(
                f"{self.title} is not on the hub. Pass {option('data', 'DIR')}, with its class "
                f"folders in DIR/{self.folder}/train and DIR/{self.folder}/test."
            )
        location = f"hf:{self.hub}:{self.hub_splits.get(split, split)}"
        examples = self._read(location, labelled, self.label_column)
        if self.split_column is None:
            return examples
        splits = self._read(location, True, self.split_column)
        wanted = {row for row, its in zip(splits.rows, splits.labels, strict=True) if its == split}
        return examples.subset(i for i, row in enumerate(examples.rows) if row in wanted)

    def _read(self, location: str | Path, labelled: bool, label_column: str | None) -> Examples:
        return read_examples(
            location,
            labelled=labelled,
            modality=self.modality,
            label_column=label_column,
            prefer=(self.modality, self.label_column),
        )


def _find(folder: Path, split: str) -> Path | None:
    return next((p for p in sorted(folder.iterdir()) if p.name.split(".")[0] == split), None)


_CIFAR_ROWS = {"train": 50_000, "test": 10_000}
_CLINC_ROWS = {"train": 15_000, "val": 3000, "test": 4500, "oos_test": 1000}

CIFAR10 = PublicSet("CIFAR-10", "cifar10", "image", "uoft-cs/cifar10:", _CIFAR_ROWS)
CIFAR100 = PublicSet(
    "CIFAR-100", "cifar100", "image", "uoft-cs/cifar100:", _CIFAR_ROWS, label_column="fine_label"
)
TINY_IMAGENET = PublicSet(
    "Tiny ImageNet",
    "tiny_imagenet",
    "image",
    "zh-plus/tiny-imagenet:",
    {"train": 100_000, "val": 10_000},
    {"val": "valid"},
)
# The paper gives no size for it.
IMAGENET200 = PublicSet("ImageNet-200", "imagenet200", "image", None, {})
SVHN = PublicSet("SVHN", "svhn", "image", "ufldl-stanford/svhn:cropped_digits", {"test": 26_032})
FASHION_MNIST = PublicSet(
    "Fashion-MNIST", "fashion_mnist", "image", "zalando-datasets/fashion_mnist:", {"test": 10_000}
)
CLINC150 = PublicSet(
    "CLINC150",
    "clinc150",
    "text",
    "contemmcm/clinc150:full",
    _CLINC_ROWS,
    dict.fromkeys(_CLINC_ROWS, "complete"),
    label_column="domain",
    split_column="split",
)
IMDB = PublicSet("IMDB", "imdb", "text", "stanfordnlp/imdb:", {"train": 25_000, "test": 25_000})
YELP = PublicSet("Yelp", "yelp", "text", "fancyzhx/yelp_polarity:", {"test": 38_000})
