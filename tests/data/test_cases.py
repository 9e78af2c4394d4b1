"""Other tools' exports, kept outside the repository with the right reading of each."""

import json
from collections import Counter

import pytest

from grod.data import read_examples, stream_records
from grod.errors import InputError

REFUSALS = {
    "the images were not found": "images .* were not found",
    "the data is multi-label": "is multi-label data",
    "there is no text column": "has no text column",
}


def test_every_case_reads_as_its_answer_says(shared):
    answers = json.loads((shared / "cases/answers.json").read_text())
    answers["roboflow_export/_classes.csv"] = answers["roboflow_export"]
    answers["image_ids"] = answers["image_ids/labels.csv"]
    answers["image_table"] = answers["image_table/shapes.csv"]
    tickets = answers["support_tickets.csv"]  # The answer has the body without its subject.
    tickets["first_text"] = "Charged twice\n" + tickets["first_text"].split("\n")[-1]
    for name, answer in answers.items():
        path = shared / "cases" / name
        if "refuse" in answer:
            with pytest.raises(InputError, match=f"(?=.*{name}).*{REFUSALS[answer['refuse']]}"):
                read_examples(path)
            continue
        examples = read_examples(path)
        assert Counter(examples.labels) == answer["classes"], name
        assert examples.modality == ("text" if "first_text" in answer else "image"), name
        if examples.modality == "text":
            assert examples.inputs[0] == answer["first_text"], name
            texts = [record.input for record in stream_records(path, "text")]
            assert [texts[row - 1] for row in examples.rows] == examples.inputs, name


GARDEN = dict.fromkeys(["watering", "pests", "repotting"], 4)
SHOP = ["order_status", "refund", "hours"]
HARD = {
    **dict.fromkeys(["label_studio.json", "openai_chat.jsonl", "servicenow.csv"], GARDEN),
    **dict.fromkeys(["spacy_cats.jsonl", "lex_v2.zip", "botpress_v12", "wit_app"], GARDEN),
    **dict.fromkeys(["lex_v1.json", "luis.lu"], dict.fromkeys(SHOP, 4)),
    **dict.fromkeys(["es_template", "snips.yaml"], dict.fromkeys(SHOP, 3)),
    "label_studio_relabelled.json": dict.fromkeys(SHOP, 4),
    "label_studio_two_uploads.json": dict.fromkeys(SHOP, 4),
    "alexa.json": dict.fromkeys(SHOP, 5),
    "cx_intents.csv": dict.fromkeys(SHOP[:2], 3),
    "prodigy_rejects.jsonl": dict.fromkeys(GARDEN, 3),
    "prodigy_binary.jsonl": {"PESTS": 4, "not PESTS": 8},
    "watson_actions.json": dict.fromkeys(SHOP, 4) | {"fallback_connect_to_agent": 3},
    "fasttext_comma.txt": {f"food,{name}": 4 for name in SHOP},
    "rasa_retrieval.yml": {f"faq/{name}": 4 for name in SHOP} | {"inform": 3},
}


def test_every_hard_format_reads_right(shared):
    for name, classes in HARD.items():
        examples = read_examples(shared / "hard/formats" / name)
        assert Counter(examples.labels) == classes, name
        assert not set("[]{}()@").intersection("".join(examples.inputs)), name
    with pytest.raises(InputError, match="multi-label"):
        read_examples(shared / "hard/formats/atis")
