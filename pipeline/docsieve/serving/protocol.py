"""Hugging Face's text-classification protocol, and how a classifier's answers are put in it."""

from typing import Annotated, Literal, NotRequired, TypedDict

import pyarrow as pa
from pydantic import BaseModel, Field

MAX_BODY_BYTES = 2 << 20
MAX_TEXTS_IN_A_REQUEST = 1024
TOO_LARGE = f"A request takes at most {MAX_BODY_BYTES >> 20} MiB and {MAX_TEXTS_IN_A_REQUEST} texts. Send less at once."


class Parameters(BaseModel):
    top_k: Annotated[int, Field(ge=1)] | None = Field(None, description="Give only this many labels. By default, all.")
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(
        None, description="Only the model's own is accepted: sigmoid if a text can have several labels, else softmax."
    )


class Query(BaseModel):
    inputs: str | list[str] = Field(
        description=f"A text, or up to {MAX_TEXTS_IN_A_REQUEST} of them. None may be blank.",
        examples=["My card was charged twice."],
    )
    parameters: Parameters | None = None


class Score(TypedDict):
    """A label and its calibrated probability.

    If a text can have several labels, `predicted` says whether it gets this one. With `--precision`, `abstained` says
    whether the text's answer is only a best guess.
    """

    label: str
    score: float
    predicted: NotRequired[bool]
    abstained: NotRequired[bool]


class Error(TypedDict):
    error: str


class Health(TypedDict):
    status: Literal["ok"]
    model: str


def ranked_scores(classified: pa.Table) -> list[list[Score]]:
    """For each row of `Classifier.classify`: the labels that the text gets, then the others from the most probable."""
    several = pa.types.is_list(classified["label"].type)
    columns = ("label", "confidence", "abstained", "top_labels", "top_confidences")
    rankings = []
    for label, confidence, abstained, *top in zip(*(classified[name].to_pylist() for name in columns), strict=True):
        given = dict(zip(label, confidence, strict=True)) if several else {label: confidence}
        others = [pair for pair in zip(*top, strict=True) if pair[0] not in given]
        ranking: list[Score] = [{"label": name, "score": score} for name, score in (*given.items(), *others)]
        for score in ranking:
            if several:
                score["predicted"] = score["label"] in given
            if abstained is not None:
                score["abstained"] = abstained
        rankings.append(ranking)
    return rankings
