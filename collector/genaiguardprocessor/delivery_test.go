package genaiguardprocessor

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
)

var (
	errBusy = errors.New("busy")
	// Of these the last is held, as its calls may follow.
	mixed   = []testSpan{plain(1, 3, 2), chat(1, 2, 0, 100), agent(9, 100)}
	eachOne = map[string]int{"GET": 1, "chat": 1, "invoke_agent": 1}
)

func TestARefusedBatchIsDeliveredOnceWhenItComesAgain(t *testing.T) {
	for name, c := range map[string]struct {
		answerAfter, retryAfter time.Duration
		sameObject              bool
	}{
		"at once":                       {},
		"after the trace was settled":   {retryAfter: time.Minute},
		"settled while being passed on": {answerAfter: time.Minute},
		"as the same object":            {sameObject: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, "")
				h.answerWith(func(_ context.Context, td ptrace.Traces) error {
					td.MarkReadOnly()
					time.Sleep(c.answerAfter)
					return errBusy
				})
				td := batchOf(mixed...)
				if err := h.processor.ConsumeTraces(t.Context(), td); !errors.Is(err, errBusy) {
					t.Fatalf("got %v, want the consumer's error", err)
				}
				equal(t, "buffered", h.metric("buffered_bytes", ""), 0)
				h.answerWith(nil)
				pass(c.retryAfter)
				if !c.sameObject {
					td = batchOf(mixed...)
				}
				must(t, h.processor.ConsumeTraces(t.Context(), td))
				pass(time.Minute)
				equal(t, "spans", h.delivered(), eachOne)
				equal(t, "sum", plainSum(h.output()), [2]int64{200, 20})
			})
		})
	}
}

func TestAPartialErrorIncludesTheSpansThatWereNotHeldAfterAll(t *testing.T) {
	h := start(t, "")
	h.failWith(consumererror.NewTraces(errBusy, batchOf(mixed[0])))
	err := h.processor.ConsumeTraces(t.Context(), batchOf(append([]testSpan{plain(1, 4, 2)}, mixed...)...))
	partial, ok := errors.AsType[consumererror.Traces](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	equal(t, "to be sent again", namesIn(partial.Data()), map[string]int{"GET": 1, "invoke_agent": 1})
}

func TestHeldSpansOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "max_buffered_spans: 3")
		h.mutates = true
		h.send(mixed...)
		h.answerWith(func(_ context.Context, td ptrace.Traces) error {
			td.ResourceSpans().RemoveIf(func(ptrace.ResourceSpans) bool { return true })
			return errBusy
		})
		pass(time.Hour)
		h.send(agent(2, 100), agent(4, 100))
		err := h.processor.ConsumeTraces(t.Context(), batchOf(agent(3, 100)))
		if !errors.Is(err, errBusy) || consumererror.IsPermanent(err) {
			t.Errorf("when full, got %v, want an error that invites a retry", err)
		}
		if h.metric("retried_spans", "") == 0 || h.logs.FilterLevelExact(zap.WarnLevel).Len() == 0 {
			t.Error("the failures were not reported")
		}

		h.answerWith(nil)
		pass(time.Minute)
		equal(t, "spans", h.delivered(), map[string]int{"GET": 1, "chat": 1, "invoke_agent": 3})
		equal(t, "sum", plainSum(h.output()), [2]int64{400, 40})
		h.send(agent(3, 100))
	})
}

func TestOnlyWhatFailedIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(agent(1, 100), agent(2, 200))
		h.answerWith(func(context.Context, ptrace.Traces) error {
			h.answerWith(nil)
			failed := batchOf(agent(2, 200))
			failed.MarkReadOnly()
			return consumererror.NewTraces(errBusy, failed)
		})
		pass(time.Minute)
		equal(t, "second attempt", plainSum(h.output()), [2]int64{200, 20})
		equal(t, "read-only", h.batches[0].IsReadOnly(), false)
	})
}

func TestABatchThatKeepsFailingHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.answerWith(func(_ context.Context, td ptrace.Traces) error {
			if plainSum(td)[0] == 200 {
				return errBusy
			}
			return nil
		})
		h.send(agent(1, 200))
		h.send(agent(2, 100))
		pass(time.Minute)
		equal(t, "spans", h.delivered(), map[string]int{"invoke_agent": 1})
		h.answerWith(nil)
	})
}

func TestAPermanentErrorIsReportedAndNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		h.send(mixed...)
		h.failWith(consumererror.NewPermanent(errBusy))
		pass(time.Minute)
		equal(t, "lost", h.metric("lost_spans", ""), 1)
		equal(t, "errors logged", h.logs.FilterLevelExact(zap.ErrorLevel).Len(), 1)
		equal(t, "buffered", h.metric("buffered_spans", ""), 0)
	})
}

func TestShutdownWaitsForAQueueThatIsMakingProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, "")
		for id := range uint64(20) {
			h.send(agent(id+1, 100))
		}
		free := time.Now()
		h.answerWith(func(context.Context, ptrace.Traces) error {
			if time.Now().Before(free) {
				return errBusy
			}
			free = time.Now().Add(time.Second)
			return nil
		})
		h.shutdown()
		equal(t, "spans", h.delivered(), map[string]int{"invoke_agent": 20})
	})
}

func TestShutdownReportsWhatItCouldNotDeliver(t *testing.T) {
	for name, answer := range map[string]func(context.Context, ptrace.Traces) error{
		"refused": func(context.Context, ptrace.Traces) error { return errBusy },
		"blocked": func(ctx context.Context, _ ptrace.Traces) error {
			<-ctx.Done()
			return errBusy
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := start(t, "")
				h.send(mixed...)
				h.answerWith(answer)
				pass(untilQuiet)
				h.send(agent(2, 100))
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if err := h.processor.Shutdown(ctx); !errors.Is(err, errBusy) || !strings.HasPrefix(err.Error(), "2 held spans") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
