"""The shapes of requests and answers, as OpenAPI describes them."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, SkipValidation

from grod.data import Modality


class Inputs(BaseModel):
    """A JSON request to POST /predict."""

    model_config = ConfigDict(extra="forbid")

    # An item of another type gets an error entry, and does not fail the request.
    inputs: list[Annotated[str, SkipValidation]] = Field(description="The inputs to decide.")


class ClassProbability(BaseModel):
    """One of the likeliest classes."""

    label: str
    probability: float


class WordWeight(BaseModel):
    """A word of the input, and its share in the decision."""

    word: str
    weight: float


class Prediction(BaseModel):
    """The decision on one input."""

    id: str = Field(description="Names this answer in POST /feedback, and in the log.")
    row: int = Field(description="The input's position in the request, from 1.")
    label: str | None = Field(description="The class to act on, or null when unknown.")
    labels: list[str] | None = Field(
        None,
        description="Only of a multi-label model: every label, the likeliest first, of which label "
        "is the first. It is empty for an unknown input, and for a known one that has none.",
    )
    unknown: bool = Field(description="Whether the model declines to give the input a class.")
    best_guess: str | None = Field(description="The likeliest known class, even when unknown.")
    confidence: float | None = Field(
        description="The probability of best_guess, supposing that the input is of a known class."
    )
    ood_score: float | None = Field(
        description="The out-of-distribution (OOD) score: larger for inputs less like the known "
        "ones. Its scale differs from model to model."
    )
    p_value: float | None = Field(
        description="The conformal p-value: the share of known inputs whose OOD score is at least "
        "this one's. It is not the chance that the label is right."
    )
    alternatives: list[str] = Field(
        description='Other classes worth offering as "did you mean", likeliest first. Often empty.'
    )
    also: list[str] | None = Field(
        None,
        description="Present only when separate sentences or clauses of a text ask for other "
        "classes than label. No error bound covers them.",
    )
    decided_by: Literal["model", "teacher"] | None = Field(
        None,
        description="Present only with a teacher: who gave label and unknown. The other fields are "
        "always the model's.",
    )
    truncated: bool = Field(
        False, description="Present, and true, only when the model read just the text's beginning."
    )
    error: str | None = Field(
        None,
        description="Present only when the input was unusable. Then unknown is true, and the "
        "classes and numbers are null.",
    )
    top_classes: list[ClassProbability] | None = Field(None, description="Only with explain.")
    margin: float | None = Field(
        None,
        description="Only with explain: how far inside the threshold the input is, in standard "
        "deviations of known inputs' scores. It is negative past the threshold.",
    )
    words: list[WordWeight] | None = Field(None, description="Only with explain, for texts.")
    unreadable: bool = Field(
        False,
        description="Present, and true, only for a text of nothing but unseen emoji, random "
        "letters or numbers, which is unknown for that reason.",
    )
    read_as: str | None = Field(
        None, description="Only with explain: the text as the model read it, if that differs."
    )


class Predictions(BaseModel):
    """The answer to POST /predict."""

    predictions: list[Prediction] = Field(description="One per input, in order.")


class TrueLabel(BaseModel):
    """What an earlier answer should have been."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(description="The prediction's id.")
    label: str | int | bool | list[str | int] | None = Field(
        validation_alias=AliasChoices("label", "labels"),
        description="One of the classes, or null for unknown. For a multi-label model it is the "
        "list of all that apply, and may be called labels.",
    )


class Feedback(BaseModel):
    """A request to POST /feedback."""

    model_config = ConfigDict(extra="forbid")

    feedback: list[TrueLabel] = Field(description="The true labels.")


class Recorded(BaseModel):
    """The answer to POST /feedback."""

    recorded: int = Field(description="How many labels were written to the log.")
    not_found: list[str] = Field(description="The ids that the log does not have, or no longer.")


class Classes(BaseModel):
    """The answer to GET /classes."""

    classes: list[str] = Field(description="The names that a label can have.")
    descriptions: dict[str, str] = Field(description="By name, for the classes that have one.")


class Drift(BaseModel):
    """The recent share of unknowns, against the share at calibration."""

    drifting: bool = Field(description="Whether the share is well above the expected one.")
    unknown_share: float = Field(description="Among the recent inputs.")
    expected_unknown_share: float | None = Field(
        description="Among the calibration traffic. Without any, it is reject_rate."
    )
    reject_rate: float | None = Field(
        description="The share of known inputs expected to be unknown. It is null until labelled "
        "rows have set the threshold."
    )
    recent_inputs: int = Field(description="How many inputs the share is taken over.")


class Health(BaseModel):
    """The answer to GET /health."""

    status: Literal["ok"] = Field(description="Drift does not change it.")
    model: str = Field(description="A short digest of the model being served.")
    modality: Modality = Field(description="What the model takes.")
    multi_label: bool = Field(description="Whether an input can get several labels.")
    dimension: int | None = Field(description="How many numbers a vector has, or else null.")
    max_error: float | None = Field(
        description="The target for the share of wrong labels among routed inputs, if there is one."
    )
    max_error_against: Literal["people", "teacher"] | None = Field(
        description="Whose labels count as right for max_error. Agreement with a teacher is not "
        "accuracy."
    )
    needs_api_key: bool = Field(description="Whether the routes other than this ask for the key.")
    drift: Drift


class Refusal(BaseModel):
    """The answer with any status other than 200."""

    detail: str = Field(description="What was wrong.")
