package genaiguard

import (
	"github.com/genaiguard/genaiguard/internal/spanfacts"
	"github.com/genaiguard/genaiguard/internal/spantree"
)

type (
	node      = spantree.Node[branch]
	pathMarks = spantree.Marks
)

// What a closed span still means to those beneath it.
const (
	markDelegates pathMarks = 1 << iota
	markTool
	markAgent
	markModel
	markHiddenAgent // an agent without model spans that did not say so when it began
)

// branch is what the judge knows of a span in the tree.
type branch struct {
	tick  uint64      // when it began; greater than any ancestor's
	agent *agentScope // the nearest at or above it
	// record is set from its end until it closes. It closes once nothing that
	// matters to its verdict is open beneath it.
	record *record
	book   *book

	firstChild uint64 // the tick at which it got one
	children   int32
	genAIOpen  int32          // open branches beneath it that hold GenAI spans
	role       spanfacts.Role // a guess until it ends

	ended        bool
	root         bool // a local root
	outOfSight   bool // its top-most known ancestor has a parent
	stray        bool // an ancestor in this process is missing
	suspect      bool // it may yet prove to be a model call with tool requests
	genAI        bool // it is a GenAI span, or has one beneath
	genAIBeneath bool
	callBeneath  bool // a model call or an agent
	hiddenAgent  bool // an agent without calls that did not say so when it began
	outlived     bool // spans ended after this root, which an earlier guard could not count
	signs        signs
}

func (b *branch) needsSummary() bool { return b.root && b.genAIBeneath }

var roleMarks = [...]pathMarks{spanfacts.Model: markModel, spanfacts.Tool: markTool, spanfacts.Agent: markAgent}

func (b *branch) marks() pathMarks {
	if b.role == spanfacts.Plain {
		return 0
	}
	return b.genAIMarks()
}

func (b *branch) genAIMarks() pathMarks {
	marks := roleMarks[b.role]
	if marks&(markTool|markAgent) != 0 && delegates(b.role, b.record != nil && b.record.carried()) {
		marks |= markDelegates
	}
	if b.hiddenAgent {
		marks |= markHiddenAgent
	}
	return marks
}
