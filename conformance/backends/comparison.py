"""Sets what a backend shows, without the guard and with it, beside the bill."""

from dataclasses import dataclass

from backends.backend import CACHE, COST, Backend, Figure
from backends.pricing import bill_as_one_span
from backends.samples import Sample
from backends.upload import Upload
from harness.otlp import Json


@dataclass(frozen=True)
class Outcome:
    backend: str
    figure: str
    sample: str
    billed: Figure
    plain: Figure
    guarded: Figure

    @property
    def harmed(self) -> bool:
        return self.plain == self.billed != self.guarded


def compare(backend: Backend, samples: list[Sample]) -> list[Outcome]:
    """Returns an outcome for each figure whose right value is known."""

    def send(document: Json) -> Upload:
        upload = Upload(document)
        backend.send(upload)
        return upload

    # All is sent first, as a backend may take a moment to store each upload.
    sent = []
    for sample in samples:
        bill = bill_as_one_span(sample)
        sent.append((sample, send(sample.plain), send(sample.guarded), send(bill) if bill else None))

    outcomes = []
    for sample, plain_upload, guarded_upload, bill_upload in sent:
        plain, guarded = backend.read(plain_upload), backend.read(guarded_upload)
        tokens = tuple(sample.expected["billed"])
        others = {CACHE: sample.expected.get("cache_read"), COST: bill_upload and backend.read(bill_upload)[COST]}
        for figure in plain:
            # A cost of zero is a model that the backend has no price for.
            if billed := others.get(figure, tokens):
                outcomes.append(Outcome(backend.name, figure, sample.name, billed, plain[figure], guarded[figure]))
    return outcomes
