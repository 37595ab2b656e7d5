from scripted.script import Usage
from suite.execution import Run
from suite.verdict import Verdict, judge

BILL = [Usage(input=900, output=80, cache_read=512, cache_write=0, reasoning=32)]
RIGHT = {"input_tokens": 900, "output_tokens": 80, "cache_read_tokens": 512}


def verdict(total, ambiguous=False, rules=()):
    span = {"attributes": [{"key": "gen_ai.usage.cache_read.input_tokens", "value": {"intValue": "512"}}]}
    report = {"total": total, "ambiguous": ambiguous, "violations": [{"rule": rule} for rule in rules]}
    return judge(Run(BILL, report, [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}]))


def test_a_detail_that_no_span_holds_is_not_owed():
    assert verdict(RIGHT) == Verdict(True, "exact")


def test_a_detail_that_a_span_holds_is_owed():
    assert verdict(RIGHT | {"cache_read_tokens": 0}) == Verdict(False, "silently wrong: cache_read 0, billed 512")


def test_only_doubt_excuses_a_wrong_total():
    doubled = RIGHT | {"input_tokens": 1800}
    assert verdict(doubled, ambiguous=True).passed
    assert verdict(doubled, rules=["usage_missing"]).passed
    assert not verdict(doubled, rules=["usage_double_counted"]).passed
