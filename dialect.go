package genaiguard

// Dialect says where an emitter writes what the guard reads. [WithDialect] adds
// one; the command and the Collector processor take the same as YAML.
//
// Each list holds locations, of which the first that a span has wins. A location
// is an attribute's key, or key#field.field for a value inside a JSON attribute.
// A last field with a * adds up the numbers that it matches.
type Dialect struct {
	// Name is for messages.
	Name string `mapstructure:"name" yaml:"name"`

	// Scope limits the dialect to instrumentation scopes whose name begins with it.
	Scope string `mapstructure:"scope" yaml:"scope"`
	// BelowVersion limits it further, to versions of the scope below this one.
	BelowVersion string `mapstructure:"below_version" yaml:"below_version"`
	// Provider limits InputLeavesOutCache and OutputLeavesOutReasoning to spans
	// whose provider's name contains it, or without one their model's.
	Provider string `mapstructure:"provider" yaml:"provider"`

	// RoleKey is the location of a word that says what the span stands for.
	RoleKey string `mapstructure:"role_key" yaml:"role_key"`
	// Roles maps those words, or * for any, to model, embedding, tool, agent,
	// unbilled or none.
	Roles map[string]string `mapstructure:"roles" yaml:"roles"`

	// These are where the figures are.
	Input      []string `mapstructure:"input" yaml:"input"`
	Output     []string `mapstructure:"output" yaml:"output"`
	Total      []string `mapstructure:"total" yaml:"total"`
	CacheRead  []string `mapstructure:"cache_read" yaml:"cache_read"`
	CacheWrite []string `mapstructure:"cache_write" yaml:"cache_write"`
	Reasoning  []string `mapstructure:"reasoning" yaml:"reasoning"`
	Cost       []string `mapstructure:"cost" yaml:"cost"`

	// InputLeavesOutCache says that cached tokens must be added to the input. Where
	// the input is not under a key of the dialect's own, that is [UsageUnderstated].
	InputLeavesOutCache bool `mapstructure:"input_leaves_out_cache" yaml:"input_leaves_out_cache"`
	// OutputLeavesOutReasoning says the same of reasoning and the output.
	OutputLeavesOutReasoning bool `mapstructure:"output_leaves_out_reasoning" yaml:"output_leaves_out_reasoning"`
	// Content lists the JSON attributes that hold a reply as well as figures. They
	// are read only on model calls, and never moved.
	Content []string `mapstructure:"content" yaml:"content"`

	// These are where names and ids are.
	Model      []string `mapstructure:"model" yaml:"model"`
	ResponseID []string `mapstructure:"response_id" yaml:"response_id"`
	AgentName  []string `mapstructure:"agent_name" yaml:"agent_name"`
	ToolName   []string `mapstructure:"tool_name" yaml:"tool_name"`
	ToolCallID []string `mapstructure:"tool_call_id" yaml:"tool_call_id"`
	// ToolRequests is where a model call lists the tools that it asked for, as a
	// JSON array of objects with an id and a name.
	ToolRequests []string `mapstructure:"tool_requests" yaml:"tool_requests"`
}
