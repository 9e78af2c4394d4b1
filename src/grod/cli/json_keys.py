"""What each command prints with --json, as its help and the command reference list it."""

from __future__ import annotations

from typing import Any

from typer.core import TyperCommand

JSON_KEYS = {
    "label": {
        "rows, asked": "The rows, and the distinct texts that the teacher was asked about.",
        "disagreement": "The estimate for the rows that the model labelled, or null.",
        "unsure": "The rows that were left as (unknown).",
        "calls, tokens": "What this run used.",
    },
    "evaluate": {
        "traffic": "Present if TEST has unknown rows. It covers all of TEST's rows, and the other "
        "keys leave out the rows of classes that the model never saw.",
        "traffic.routed": "The share of the rows that is given a label.",
        "traffic.wrong_among_routed": "The share of those that is wrong. Null if none is routed.",
        "traffic.known_routed_right": "The share of known rows that is given its true label.",
        "traffic.intervals": "A 95% Wilson interval for each of those three.",
        "traffic.accuracy, traffic.macro_f1, traffic.mcc": 'With "unknown" as one more class. '
        "Macro-F1 covers the classes that are true or given. A multi-label model has only the "
        "accuracy, and its row is wrong unless the whole set is right.",
        "traffic.unknown_rows, traffic.unknown_routed, traffic.misrouted": "Counts of the unknown "
        "rows, of those given a label, and of known rows given the wrong one.",
        "rows, accuracy": "The known rows, and the accuracy on them if none were rejected.",
        "known_rejected": "The share of known rows that is rejected.",
        "unseen_labels": "The rows of each class that the model never saw.",
        "classes": "Each class's true rows, the rows routed to it, and its precision and recall "
        "after rejection.",
        "alternatives.coverage": "The share of known rows whose class is the best guess or an "
        "alternative. It is measured, and not guaranteed.",
        "alternatives.offered": "The share of known rows that have any alternative.",
        "alternatives.recovered": "The share of wrong best guesses with a right alternative.",
        "ood": "An entry for each --ood set, and one for the rows that TEST marks as unknown.",
        "ood.NAME.caught": "The share of the set that is rejected.",
        "ood.NAME.auroc": "The chance that an unknown input scores higher than a known one.",
        "ood.NAME.aupr_in, ood.NAME.aupr_out": "The area under precision against recall, by the "
        "trapezoid rule, with known or with unknown inputs as the positives.",
        "ood.NAME.fpr95_ood_positive": "The share of known inputs that is rejected when 95% of the "
        "unknown ones are caught, as in OpenOOD and the GROD paper.",
        "ood.NAME.fpr95_id_positive": "The share of unknown inputs that is accepted when 95% of "
        "the known ones are kept.",
        "micro_f1, macro_f1, exact_match": "For a multi-label model, on the known rows if none "
        "were rejected. The macro average is over the labels that some row has or is given.",
        "given_labels": "For a multi-label model, on all rows and after rejection: how many labels "
        "are given, the share wrong_among_given, and the recall.",
        "teacher.model_error, teacher.teacher_error": "With --teacher, the share of rows on which "
        "the model's best guess is wrong, and the teacher is. A refusal is wrong.",
        "teacher.joint_error": "The share wrong if the teacher takes what the model rejects.",
        "teacher.routed": "The share of rows that the model gives a label.",
        "teacher.model_error_among_routed, teacher.teacher_error_among_routed, "
        "teacher.disagreement": "Of those rows, the share on which the model is wrong, the teacher "
        "is wrong, and the two differ.",
    },
    "calibrate": {
        "rows, routed": "The calibration rows, and the share of traffic that should be routed.",
        "reject_rate, max_error, confidence": "The targets that now hold.",
        "guaranteed": "Whether the bound is a guarantee, and not only a target.",
        "against": "With --max-error, whose labels it was set on: people's or the teacher's.",
        "before, after": "With --max-error, what the old and the new threshold do to the sample: "
        "routed, routed_rows, wrong_among_routed with its interval, and the share of unknowns "
        "caught. A multi-label model has given_labels, wrong_among_given and recall in place of "
        "routed_rows and wrong_among_routed.",
        "classes": "The target and the errors of each class that has a --class-max-error.",
    },
    "audit": {
        "suspects": "Likely wrong labels, the most suspect first. Each has its row, label, "
        "suggested label and score, and its index among the model's examples, from 0. It has its "
        "source, path, origin and text if they are known. The score ranks the rows, and is not a "
        "probability. With several labels a row, it also lists the missing and the spurious ones.",
        "conflicts": "Duplicates and near-copies that have different labels: their rows, labels "
        "and indices.",
        "confused": "Pairs of classes, with the rows that are taken for each other: at least 2, "
        "and 5% of the smaller class.",
        "needs_examples": "Classes with fewer than 5 distinct rows, a recall under 70%, or over "
        "25% rejected.",
        "classes": "Each class's rows, its recall and its share rejected.",
        "rows": "The number of rows that were audited.",
    },
    "discover": {
        "groups": "The largest first, each with its name, size, rows and three most typical "
        "examples. With a model, it also has its nearest_class.",
        "ungrouped": "The rows that are in no group. A group has at least three rows.",
        "rows, rejected": "Counts of the inputs and, with a model, of those that it rejects.",
    },
    "diff": {
        "changed": "Each row whose decision differs, with its text or path, and the old and the "
        "new decision, which is null for unknown. With labels, it also has its true label and an "
        "outcome: fixed, broken or still wrong.",
        "rows, fixed, broken": "Counts of the rows and, with labels, of those outcomes.",
        "before, after": "Each model's share routed and, with labels, its wrong_among_routed. A "
        "multi-label model also has wrong_among_given and recall.",
        "classes": "For each affected class, and for (unknown): the decisions that it gained and "
        "lost, and its true rows that are fixed and broken. With several labels a row, a label is "
        "fixed wherever its presence or absence becomes right, even on a row that is still wrong.",
    },
}


class CommandWithKeys(TyperCommand):
    """A command whose help ends with the keys of its JSON."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if keys := JSON_KEYS.get(self.name or ""):
            with formatter.section("Keys of --json"):
                formatter.write_dl(list(keys.items()))
