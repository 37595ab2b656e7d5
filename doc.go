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
// Write [WithBatcher] in place of sdktrace.WithBatcher:
//
//	tp := sdktrace.NewTracerProvider(genaiguard.WithBatcher(exporter))
//
// The guard must be in front of the exporter. The SDK gives each registered
// processor the same span, so one that is registered beside the guard gets it
// unrepaired. [New] puts a guard in front of any span processor, and [Tee] puts
// several behind one guard.
//
// The guard follows the ancestry of open spans, and judges each span as it ends.
// A span whose verdict depends on one that is still open is held until that ends.
// Every other span is passed on within its own End.
//
// # Rules, actions and modes
//
// Each kind of fault is a [Rule], and each rule has an [Action]. In the default
// mode, [Lenient], repeated usage moves to app.aggregate.usage.*, a made-up id
// moves to genaiguard.tool_call.original_id, and genaiguard.violations names the
// rule. No span and no value is lost. [Strict] withholds such spans and makes
// ForceFlush and Shutdown fail, and [Observe] only flags. Package genaiguardtest
// fails a test on the same violations.
//
// Where a trace cannot settle its total, a span is flagged [UsageAmbiguous], and
// where a model call reports no usage, [UsageMissing]. A clean trace still need
// not equal the invoice, since a call that has no span is out of the guard's
// sight: [Totals.Reconcile] checks that.
//
// The guard reads the OpenTelemetry conventions and the keys of many other
// emitters. [WithDialect] adds one that it does not know.
//
// # Counting tokens
//
// The genaiguard.usage.* counters have each call once, by model and provider.
// [WithMetricAttributes] splits them further, such as by tenant.
//
// # Finished traces
//
// [Audit] applies the same rules to spans that have already ended, from any
// source. [Auditor] does so for input that is large or arrives over time.
package genaiguard
