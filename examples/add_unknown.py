"""Give a fine-tuned classifier an "unknown": python add_unknown.py MODEL KNOWN.csv OUT TEXT..."""

import sys

import grod


def main(classifier: str, known_inputs: str, output: str, *texts: str) -> None:
    # Nothing is trained. The known inputs fit the score and set the threshold.
    grod.Classifier(classifier, keep_head=True).fit(known_inputs).save(output)

    model = grod.load(output)  # A hub name, such as "my-team/router", works here too.
    for text, label in zip(texts, model.predict(texts), strict=True):
        print(f"{label or 'unknown'}: {text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
