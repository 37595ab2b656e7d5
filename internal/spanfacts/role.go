package spanfacts

import "strings"

// Role is what a span stands for.
type Role uint8

// The roles.
const (
	Plain Role = iota
	Model
	// Embedding is any billed call that makes no reply, such as a reranker's.
	Embedding
	Tool
	Agent
	// Unbilled is a request whose counts cost nothing, such as counting tokens.
	Unbilled
)

// IsCall reports whether the role is one that a provider bills.
func (r Role) IsCall() bool { return r == Model || r == Embedding }

// noRole is the name of Plain. A word for it wins over every other sign of a role.
const noRole = "none"

var roleNames = map[string]Role{
	"model": Model, "embedding": Embedding, "tool": Tool, "agent": Agent, "unbilled": Unbilled, noRole: Plain,
}

// RoleByName guesses a span's role from a name of the conventional form
// "operation subject". It is only a guess: it may make a span wait, but proves nothing.
func RoleByName(name string) Role {
	switch firstWord(name) {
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

// IsHTTPOrSQL reports whether a name has the conventional form of an HTTP or SQL span's.
func IsHTTPOrSQL(name string) bool {
	if name == "" || name[0] > 'Z' {
		return false
	}
	switch firstWord(name) {
	case "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "HTTP", "SELECT", "INSERT", "UPDATE":
		return true
	}
	return false
}

func firstWord(name string) string {
	if space := strings.IndexByte(name, ' '); space >= 0 {
		return name[:space]
	}
	return name
}

// correctRoleByName is for the spans whose attributes are not enough, or mislead.
func (f *Facts) correctRoleByName(s *Source, c *clues) {
	isSilentCall := f.Role == Model && !c.hasFigures
	switch {
	case s.Dropped && c.roleSource == nil && RoleByName(s.Name) == Model:
		f.Role, f.Unconfirmed = Model, false // the limit may have taken every other sign
	case f.Role == Plain && strings.HasPrefix(s.Name, "ai.embed"):
		f.Role = Embedding
	case s.Name == "CountTokens" && c.counts[Output] == 0:
		f.Role = Unbilled
	case isSilentCall && strings.HasSuffix(s.Name, "._prepare_chat_with_tools"):
		f.Role = Plain // LlamaIndex builds a request there, and OpenInference takes it for a call
	case isSilentCall && strings.HasPrefix(s.Scope.Name, "logfire.") && strings.HasSuffix(s.Name, "!r}") && !c.has(responseID) && !c.hasReply:
		f.Unconfirmed = true // it opens a stream, whose usage Logfire logs beside it
	}
}
