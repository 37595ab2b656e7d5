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
	var found clues
	found.gather(attrs, new(Facts))
	if role := found.role(""); role != Plain || found.text(operation) != "" {
		return role
	}
	return guess
}
