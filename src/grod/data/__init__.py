"""Files, folders and Python objects in; examples and records out. Imports no torch."""

from grod.data.cells import neutralise_formula, restore_formula
from grod.data.examples import Columns, Examples, Input, Modality, Record, Skipped
from grod.data.formats.objects import as_items, is_frame
from grod.data.images import ImageRef
from grod.data.labels import label_name, match_labels
from grod.data.modalities import MODALITIES, input_key, modality_of
from grod.data.reading import examples_from_lists, read_examples
from grod.data.records import records_from_inputs, stream_records
from grod.data.summary import Summary, check_trainable, summarise

__all__ = [
    "MODALITIES",
    "Columns",
    "Examples",
    "ImageRef",
    "Input",
    "Modality",
    "Record",
    "Skipped",
    "Summary",
    "as_items",
    "check_trainable",
    "examples_from_lists",
    "input_key",
    "is_frame",
    "label_name",
    "match_labels",
    "modality_of",
    "neutralise_formula",
    "read_examples",
    "records_from_inputs",
    "restore_formula",
    "stream_records",
    "summarise",
]
