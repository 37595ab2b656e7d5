package genaiguardprocessor

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func TestABatchThatComesAgainIsDropped(t *testing.T) {
	for name, meanwhile := range map[string]func(*harness, *disk) *harness{
		"while one span is held": func(h *harness, _ *disk) *harness { return h },
		"after all have left":    func(h *harness, _ *disk) *harness { pass(untilSettled); return h },
		"after a restart":        (*harness).restart,
		"after a crash":          func(h *harness, d *disk) *harness { pass(time.Second); return h.crashAndRestart(d) },
	} {
		inBubble(t, name, func(t *testing.T) {
			h, disk := startWithDisk(t, "")
			spans := append([]testSpan{plain(2, 1, 0)}, mixed...)
			h.send(spans...)
			h = meanwhile(h, disk)
			h.send(append(spans, plain(1, 4, 2), plain(1, 4, 2))...)
			pass(untilSettled)
			equal(t, "spans", h.delivered(), map[string]int{"GET": 3, "chat": 1, "invoke_agent": 1})
			equal(t, "dropped", h.metric("duplicate_spans", ""), 5)
		})
	}
}

func TestASpanThatHasChangedIsNoDuplicate(t *testing.T) {
	for name, change := range map[string]func(ptrace.Traces){
		"attribute": func(td ptrace.Traces) { onlySpanOf(td).Attributes().PutEmptySlice("tags").AppendEmpty().SetBool(true) },
		"end":       func(td ptrace.Traces) { onlySpanOf(td).SetEndTimestamp(onlySpanOf(td).EndTimestamp() + 1) },
		"event":     func(td ptrace.Traces) { onlySpanOf(td).Events().AppendEmpty() },
		"link":      func(td ptrace.Traces) { onlySpanOf(td).Links().AppendEmpty() },
		"status":    func(td ptrace.Traces) { onlySpanOf(td).Status().SetCode(ptrace.StatusCodeError) },
		"resource":  func(td ptrace.Traces) { td.ResourceSpans().At(0).Resource().Attributes().PutStr("tenant", "b") },
	} {
		h, changed := start(t, ""), batchOf(plain(1, 1, 0))
		change(changed)
		h.sendAll(batchOf(plain(1, 1, 0)), changed)
		equal(t, "spans with another "+name, h.output().SpanCount(), 2)
	}
}

func TestARetryThatOvertakesTheFirstAttempt(t *testing.T) {
	for name, firstAnswer := range map[string]error{"which succeeds": nil, "which fails": errBusy} {
		inBubble(t, name, func(t *testing.T) {
			h := start(t, "")
			h.answerWith(func(context.Context, ptrace.Traces) error {
				h.answerWith(nil)
				time.Sleep(30 * time.Second)
				return firstAnswer
			})
			first := make(chan error, 1)
			go func() { first <- h.processor.ConsumeTraces(t.Context(), batchOf(mixed...)) }()
			pass(time.Second)

			impatient, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			equal(t, "a retry that gives up gets an error", h.processor.ConsumeTraces(impatient, batchOf(mixed...)) != nil, true)
			h.send(mixed...)
			equal(t, "the first attempt failed", <-first != nil, firstAnswer != nil)
			pass(untilSettled)
			equal(t, "spans", h.delivered(), eachOne)
		})
	}
}

func TestAHeldSpanThatWasLostMayComeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(mixed...)
		h.failWith(consumererror.NewPermanent(errBusy))
		pass(untilSettled)
		h.answerWith(nil)
		h.send(mixed...)
		pass(untilSettled)
		equal(t, "spans", h.delivered(), eachOne)
	})
}
