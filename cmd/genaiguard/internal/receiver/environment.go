package receiver

import (
	"cmp"
	"os"
	"regexp"
	"slices"
)

// otherDestination matches the variables that name another receiver, or its TLS.
var otherDestination = regexp.MustCompile(`^OTEL_EXPORTER_OTLP_(\w+_)?(ENDPOINT|INSECURE|CERTIFICATE|CLIENT_KEY)=`)

// Environment returns this process's environment, changed so that OTLP exporters send to r.
// Of two entries with one name, os/exec takes the later.
func (r *Receiver) Environment() []string {
	return append(slices.DeleteFunc(os.Environ(), otherDestination.MatchString),
		"OTEL_EXPORTER_OTLP_ENDPOINT="+r.url,
		// Left unset, it could be filled in from a .env file.
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+r.url,
		"OTEL_EXPORTER_OTLP_INSECURE=true",
		withoutProxy("no_proxy", "NO_PROXY"),
		withoutProxy("NO_PROXY", "no_proxy"),
	)
}

// withoutProxy adds the host to a list of exceptions. Python would send even to loopback through a proxy.
func withoutProxy(name, otherName string) string {
	switch hosts := cmp.Or(os.Getenv(name), os.Getenv(otherName)); hosts {
	case "":
		return name + "=" + host
	case "*":
		return name + "=*"
	default:
		return name + "=" + hosts + "," + host
	}
}
