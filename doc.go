// Package genaiguard keeps GenAI traces honest: each token is counted once, and
// no made-up tool-call id gets out.
//
// Agent frameworks write token usage on a model call and again on the agent or
// tool span above it, so a sum of gen_ai.usage.* shows two or three times the
// bill. Tool spans often carry a gen_ai.tool.call.id that no model issued, so
// joins come back empty. Each span is valid by itself; only the tree shows the
// fault.
//
// # Guarding an exporter
//
// [New] wraps the span processor that you already have:
//
//	guard := genaiguard.New(sdktrace.NewBatchSpanProcessor(exporter))
//	tp := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(guard))
//
// The guard must be in front of the exporter. The SDK gives each registered
// processor the same span, so a guard that is registered beside it repairs nothing.
//
// The guard follows the ancestry of live spans, and judges each span as it ends.
// A span whose verdict depends on one that is still live is held until that ends.
// Every other span is passed on within its own End.
//
// # Rules, actions and modes
//
// Each kind of fault is a [Rule], and each rule has an [Action]. In the default
// mode, [Lenient], repeated usage moves to app.aggregate.usage.*, a made-up id
// moves to genaiguard.tool_call.original_id, and genaiguard.violations names the
// rule. No span and no value is lost. [Strict] withholds such spans and makes
// ForceFlush and Shutdown fail; package genaiguardtest sets that up for a test in
// one line. [Observe] only flags.
//
// Where a trace cannot settle its total, the span is flagged [UsageAmbiguous]. A
// clean trace still need not equal the invoice, since tokens that are on no span
// are out of the guard's sight: [Totals.Reconcile] checks that.
//
// # Finished traces
//
// [Audit] applies the same rules to spans that have already ended, from any
// source. [Auditor] does so for input that is large or arrives over time.
package genaiguard
