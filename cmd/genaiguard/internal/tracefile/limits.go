package tracefile

import "fmt"

const (
	// A document is decoded whole. The Collector's OTLP receivers take 20 MiB at most by default.
	maxDocumentBytes = 256 << 20

	// This is pdata's limit, and so the Collector's. It leaves room for 31 maps, one in another, in an attribute.
	maxMessageDepth = 100
	// This one is for envelopes and unknown fields.
	maxJSONDepth = 256

	// pdata searches a map on each insertion. The SDKs keep 128 attributes by default.
	maxJaegerTags = 20_000

	// Traces shrink 5 to 50 times, and gzip's best is 1,032 times. A small file is harmless at any ratio.
	maxGzipRatio   = 200
	gzipGraceBytes = 32 << 20
)

var (
	errTooLarge = fmt.Errorf("a document is larger than the limit of %d MiB; split it into JSON lines or several files", maxDocumentBytes>>20)
	errTooDeep  = fmt.Errorf("the JSON is nested deeper than the limit of %d OTLP messages or %d levels", maxMessageDepth, maxJSONDepth)
	errManyTags = fmt.Errorf("a Jaeger span, log or process has more than the limit of %d tags", maxJaegerTags)
	errGzipBomb = fmt.Errorf("the gzip data expands more than the limit of %d times; if you trust the file, decompress it first", maxGzipRatio)
)
