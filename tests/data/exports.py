"""Write rows as other tools export them. The benchmarks use these too."""

import json
import zipfile
from collections import defaultdict

import yaml

from tests.data.samples import to_csv

DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def by_class(rows):
    classes = defaultdict(list)
    for text, label in rows:
        classes[label].append(text)
    return classes.items()


def pieces(text):
    """A text cut at an entity."""
    return [{"text": text[:3]}, {"text": text[3:6], "alias": "thing"}, {"text": text[6:]}]


def marked(text, markup):
    first, rest = text.split(" ", 1)
    return f"{markup.format(first)} {rest}"


def utterances(rows, **extra):
    return [{"text": text, "intent": label, "entities": [], **extra} for text, label in rows]


def watson(rows):
    intents = [{"intent": k, "examples": [{"text": t} for t in v]} for k, v in by_class(rows)]
    return {"name": "desk", "intents": intents, "counterexamples": [{"text": "no class"}]}


def watson_actions(rows):
    intents, actions = watson(rows)["intents"], [{"title": "No matches", "condition": {}}]
    for number, intent in enumerate(intents):
        name = f"action_{number}_intent_1"
        actions.append({"title": intent["intent"], "condition": {"intent": name}})
        intent["intent"] = name
    return {"type": "action", "workspace": {"actions": actions, "intents": intents}}


def luis(rows):
    intents = [{"name": name} for name, _ in [("None", []), *by_class(rows)]]
    return {"luis_schema_version": "7.0.0", "intents": intents, "utterances": utterances(rows)}


def clu(rows):
    assets = {"intents": [{"category": "None"}], "utterances": utterances(rows, dataset="Train")}
    return {"projectFileVersion": "2023-04-01", "assets": assets}


def autointent(rows):
    ids = {name: index for index, (name, _) in enumerate(by_class(rows))}
    return {
        "test": [{"utterance": "held out", "label": 0}],
        "train": [{"utterance": text, "label": ids[label]} for text, label in rows],
        "intents": [{"id": index, "name": name} for name, index in reversed(ids.items())],
    }


def snips(rows):
    intents = {k: {"utterances": [{"data": pieces(t)} for t in v]} for k, v in by_class(rows)}
    return {"entities": {}, "intents": intents, "language": "en"}


def snips_benchmark(rows):
    return {name: intent["utterances"] for name, intent in snips(rows)["intents"].items()}


def dialogflow_api(rows):
    return {
        "intents": [
            {"name": "p/1", "displayName": k, "trainingPhrases": [{"parts": pieces(t)} for t in v]}
            for k, v in by_class(rows)
        ]
    }


def chatbot(rows):
    return {"intents": [{"intent": k, "text": v, "responses": ["ok"]} for k, v in by_class(rows)]}


def rasa_json(rows):
    return {"rasa_nlu_data": {"common_examples": utterances(rows), "entity_synonyms": []}}


def lex(rows):
    intents = [{"name": k, "sampleUtterances": v} for k, v in by_class(rows)]
    return {"metadata": {"importType": "LEX"}, "resource": {"intents": intents}}


def alexa(rows):
    intents = [
        {"name": k, "samples": [marked(t, "{{{}|slot}}") for t in v]} for k, v in by_class(rows)
    ]
    model = {"intents": [{"name": "AMAZON.StopIntent"}, *intents]}
    return {"interactionModel": {"languageModel": model}}


DOCUMENTS = {
    "lex": (lex, "Amazon Lex"),
    "alexa": (alexa, "Alexa"),
    "watson": (watson, "Watson Assistant"),
    "watson actions": (watson_actions, "Watson Assistant"),
    "luis": (luis, "LUIS"),
    "clu": (clu, "Azure CLU"),
    "autointent": (autointent, "AutoIntent"),
    "snips": (snips, "Snips"),
    "snips benchmark": (snips_benchmark, "Snips"),
    "dialogflow api": (dialogflow_api, "Dialogflow"),
    "chatbot": (chatbot, "chatbot intents"),
    "rasa json": (rasa_json, "Rasa JSON"),
}


def dialogflow_es(rows):
    files = {"agent.json": "{}", "intents/Quiet.json": '{"name": "Quiet"}'}
    for number, (name, texts) in enumerate(by_class(rows)):
        files[f"intents/i.{number}.json"] = json.dumps({"name": name, "fallbackIntent": False})
        for language, part in (("en", texts[::2]), ("pt-br", texts[1::2])):
            phrases = [{"data": pieces(text), "isTemplate": False} for text in part]
            files[f"intents/i.{number}_usersays_{language}.json"] = json.dumps(phrases)
    return files


def dialogflow_cx(rows):
    files = {"agent.json": "{}"}
    for number, intent in enumerate(dialogflow_api(rows)["intents"]):
        phrases = {"trainingPhrases": intent.pop("trainingPhrases")}
        files[f"intents/i{number}/i{number}.json"] = json.dumps(intent)
        files[f"intents/i{number}/trainingPhrases/en.json"] = json.dumps(phrases)
    return files


def rasa_yaml(rows):
    blocks = [
        {"intent": k, "examples": "".join(f"- {marked(t, '[{}](thing)')}\n" for t in v)}
        for k, v in by_class(rows)
    ]
    return yaml.dump(
        {"version": "3.1", "nlu": [{"synonym": "s", "examples": "- t\n"}, *blocks]}, Dumper=DUMPER
    )


def rasa_markdown(rows):
    sections = ["<!-- a note\n## intent:hidden\n- not this -->\n## lookup:towns\ntowns.txt\n"]
    for name, texts in by_class(rows):
        lines = (f"{'-*+'[i % 3]} {marked(t, '[{}](thing:x)')}\n" for i, t in enumerate(texts))
        sections.append(f"## intent:{name}\n{''.join(lines)}")
    return "\n".join(sections)


def rasa_project(rows):
    return {
        "domain.yml": "intents: [a]\nresponses: {}\n",
        "tests/nlu.yml": rasa_yaml([("held out", "test")]),
        "data/stories.yml": "stories:\n- story: s\n  steps:\n  - intent: a\n",
        "data/nlu/first.yml": rasa_yaml(rows[::2]),
        "data/second.md": rasa_markdown(rows[1::2]),
    }


def snips_yaml(rows):
    intents = [
        {"type": "intent", "name": k, "utterances": [marked(t, "[slot:thing]({})") for t in v]}
        for k, v in by_class(rows)
    ]
    return yaml.dump_all(
        [{"type": "entity", "name": "thing", "values": ["x"]}, *intents], Dumper=DUMPER
    )


def lex_v2(rows):
    intents = [{"name": "FallbackIntent", "sampleUtterances": None}] + [
        {"name": k, "sampleUtterances": [{"utterance": t} for t in v]} for k, v in by_class(rows)
    ]
    place = "Desk/BotLocales/en_US/Intents/i{}/Intent.json"
    return {place.format(i): json.dumps(intent) for i, intent in enumerate(intents)}


def botpress(rows):
    intents = (
        {"name": k, "utterances": {"en": v[:1], "fr": [marked(t, "[{}](slot)") for t in v[1:]]}}
        for k, v in by_class(rows)
    )
    return {f"intents/i{i}.json": json.dumps(intent) for i, intent in enumerate(intents)}


def wit(rows):
    parts = (json.dumps({"utterances": utterances(rows[i::2])}) for i in range(2))
    files = {f"desk/utterances/utterances-{i}.json": part for i, part in enumerate(parts, 1)}
    return files | {"desk/intents/a.json": '{"name": "a"}'}


def lu(rows):
    sections = ["> a note\n@ list thing =\n    - a value\n# ? a question\n- asked again\n"]
    for name, texts in by_class(rows):
        lines = (f"- {marked(t, '{{@thing = {}}}')}\n" for t in texts)
        sections.append(f"# {name}\n{''.join(lines)}")
    return "\n".join(sections)


def cx_csv(rows):
    cells = [
        ("" if i else k, "" if i else "en", marked(t, "({})[@thing, thing]"))
        for k, v in by_class(rows)
        for i, t in enumerate(v)
    ]
    return to_csv([("Intent Display Name", "Language", "Phrase"), *cells])


def label_studio(rows):
    def answer(label, **more):
        return {"result": [{"type": "choices", "value": {"choices": [label]}}], **more}

    return [
        {
            "annotations": [answer("skipped", was_cancelled=True), answer(k), answer(k)],
            "file_upload": f"batch-{i % 2}.csv",
            "data": {"text": t, "label": f"old {i % 2}"},
        }
        for i, (t, k) in enumerate(rows)
    ]


def prodigy(rows):
    shapes = (lambda k: {"label": k}, lambda k: {"accept": [k]})
    return [{"text": t, **shapes[i % 2](k), "answer": "accept"} for i, (t, k) in enumerate(rows)]


def spacy(rows):
    classes = sorted({label for _, label in rows})
    return [{"text": t, "cats": {c: float(c == k) for c in classes}} for t, k in rows]


def openai_chat(rows):
    turns = ({"system": "Name the topic.", "user": t, "assistant": k} for t, k in rows)
    return [{"messages": [{"role": r, "content": c} for r, c in each.items()]} for each in turns]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def seq_in(rows):
    texts, labels = ("".join(f"{cell}\n" for cell in column) for column in zip(*rows, strict=True))
    return {"seq.in": texts, "label": labels, "seq.out": "O\n" * len(rows)}


def fasttext(rows):
    shapes = ("__label__{1} {0}\n", "{0}\t__label__{1}\n", "__label__{1} , {0}\n")
    return "".join(shapes[i % 3].format(*row) for i, row in enumerate(rows))


def one_hot(rows, first="text"):
    classes = sorted({label for _, label in rows})
    return to_csv([(first, *classes), *((t, *(int(c == k) for c in classes)) for t, k in rows)])


def tickets(rows):
    cells = ((i, f"about case {i}", text, label) for i, (text, label) in enumerate(rows))
    return to_csv([("ticket_id", "Job title", "Description", "Category"), *cells])


def _dumped(build):
    return lambda rows: json.dumps(build(rows), ensure_ascii=False, indent=1)


# A function that gives a file's text or a folder's files, its name, and the format to be found.
EXPORTS = {
    **{key: (_dumped(build), "export.json", format) for key, (build, format) in DOCUMENTS.items()},
    "dialogflow es": (dialogflow_es, "agent", "Dialogflow"),
    "dialogflow es zip": (dialogflow_es, "agent.zip", "Dialogflow"),
    "dialogflow cx": (dialogflow_cx, "agent", "Dialogflow"),
    "rasa markdown": (rasa_markdown, "nlu.md", "Rasa Markdown"),
    "rasa project": (rasa_project, "bot", "Rasa NLU"),
    "snips yaml": (snips_yaml, "dataset.yaml", "Snips YAML"),
    "lex v2 zip": (lex_v2, "bot.zip", "Amazon Lex"),
    "lex v2": (lex_v2, "bot", "Amazon Lex"),
    "botpress": (botpress, "bot", "Botpress"),
    "wit": (wit, "app.zip", "Wit.ai"),
    "lu": (lu, "app.lu", "LU"),
    "dialogflow cx csv": (cx_csv, "intents.csv", "Dialogflow CX"),
    "label studio": (_dumped(label_studio), "export.json", "Label Studio"),
    "prodigy": (lambda rows: as_lines(prodigy(rows)), "a.jsonl", "Prodigy"),
    "spacy": (lambda rows: as_lines(spacy(rows)), "a.jsonl", "spaCy"),
    "openai chat": (lambda rows: as_lines(openai_chat(rows)), "a.jsonl", "OpenAI chat"),
    "seq.in": (seq_in, "train", "seq.in"),
    "fasttext": (fasttext, "cooking.train", "fastText"),
    "one-hot": (one_hot, "table.csv", "delimited text"),
    "tickets": (tickets, "tickets.csv", "delimited text"),
}


def save(content, path, encoding="utf-8", newline="\n"):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in content.items():
                archive.writestr(name, text)
    elif isinstance(content, dict):
        for name, text in content.items():
            save(text, path / name, encoding, newline)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding, newline=newline)
    return path
