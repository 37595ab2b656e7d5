package tracefile

import (
	"fmt"

	"github.com/genaiguard/genaiguard/cmd/genaiguard/internal/spanrow"
)

const (
	// A document is decoded whole. The Collector's OTLP receivers take 20 MiB at most by default.
	maxDocumentBytes = 256 << 20

	// This is pdata's limit, and so the Collector's. It leaves room for 31 maps, one in another, in an attribute.
	maxMessageDepth = 100
	// This one is for envelopes and unknown fields.
	maxJSONDepth = 256

	// Traces shrink 5 to 50 times, and gzip's best is 1,032 times. zstd also finds the prompts that
	// repeat far apart, and its best is over 30,000 times. A small file is harmless at any ratio.
	maxGzipRatio          = 200
	maxZstdRatio          = 2000
	compressionGraceBytes = 32 << 20
	// The zstd command has the same limit.
	maxZstdWindowBytes = 128 << 20
)

var (
	errTooLarge   = fmt.Errorf("a document is larger than the limit of %d MiB; split it into JSON lines or several files", maxDocumentBytes>>20)
	errTooDeep    = fmt.Errorf("the JSON is nested deeper than the limit of %d OTLP messages or %d levels", maxMessageDepth, maxJSONDepth)
	errManyTags   = fmt.Errorf("a Jaeger span, log or process has more than the limit of %d tags", spanrow.MaxAttributes)
	errZstdWindow = fmt.Errorf("the zstd data needs a window larger than the limit of %d MiB; decompress it first", maxZstdWindowBytes>>20)
)
