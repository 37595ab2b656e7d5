package spanfacts

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// Role is what a span stands for.
type Role uint8

// The roles.
const (
	Plain Role = iota
	Model
	Embedding
	Tool
	Agent
)

// IsCall reports whether the role is one that a provider bills.
func (r Role) IsCall() bool { return r == Model || r == Embedding }

func roleOfOperation(op string) Role {
	switch op {
	case "chat", "generate_content", "text_completion", "completion", "call_llm":
		return Model
	case "embeddings":
		return Embedding
	case "execute_tool":
		return Tool
	case "invoke_agent", "create_agent", "execute_agent", "invoke_workflow":
		return Agent
	}
	return Plain
}

// roleClues gathers the attributes that tell a role.
type roleClues struct {
	operation, kind, vercelOperation string
	namesModel, namesTool, answered  bool
}

func (c *roleClues) note(m meaning, rank uint8, v *attribute.Value) {
	switch m {
	case operation:
		c.operation = v.AsString()
	case inferenceKind:
		c.kind = v.AsString()
	case vercelOperation:
		c.vercelOperation = v.AsString()
	case requestModel:
		c.namesModel = c.namesModel || rank == 0
	case responseModel:
		c.namesModel, c.answered = true, true
	case inputCount, outputCount, responseID:
		c.answered = true
	case toolID, toolName:
		c.namesTool = true
	}
}

func (c *roleClues) role(spanName string) Role {
	if c.operation != "" {
		if role := roleOfOperation(c.operation); role != Plain {
			return role
		}
		return roleOfOperation(strings.ToLower(strings.TrimSpace(c.operation)))
	}
	switch strings.ToUpper(c.kind) {
	case "LLM":
		return Model
	case "EMBEDDING":
		return Embedding
	case "TOOL":
		return Tool
	case "AGENT":
		return Agent
	}
	switch {
	case strings.HasPrefix(c.vercelOperation, "ai.embed"), strings.HasPrefix(spanName, "ai.embed"):
		return Embedding
	case c.namesModel && (c.answered || !c.namesTool): // OpenLIT puts tool ids on model spans
		return Model
	case c.namesTool:
		return Tool
	}
	return Plain
}

// RoleByName guesses the role of a span that has just begun from a name of the
// conventional form "operation subject".
func RoleByName(name string) Role {
	if name == "" || name[0] < 'a' { // as with most HTTP, database and RPC spans
		return Plain
	}
	operation, _, _ := strings.Cut(name, " ")
	if strings.HasPrefix(operation, "ai.") { // Vercel's
		switch operation[strings.LastIndexByte(operation, '.'):] {
		case ".doGenerate", ".doStream":
			return Model
		case ".toolCall":
			return Tool
		}
	}
	return roleOfOperation(operation)
}

// RoleSoFar returns the role that a live span's attributes show, or guess where
// they show none.
func RoleSoFar(attrs []attribute.KeyValue, guess Role) Role {
	var clues roleClues
	for i := range attrs {
		if mayBeRead(attrs[i].Key) {
			m, rank := classify(string(attrs[i].Key))
			clues.note(m, rank, &attrs[i].Value)
		}
	}
	if role := clues.role(""); role != Plain || clues.operation != "" {
		return role
	}
	return guess
}
