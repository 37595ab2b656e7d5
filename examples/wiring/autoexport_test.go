package wiring

import "testing"

func TestTheEnvironmentsExporterIsGuarded(t *testing.T) {
	backend := startBackend(t)
	t.Setenv("OTEL_TRACES_EXPORTER", "otlp")
	provider, err := FromEnvironment(t.Context())
	must(t, err)

	startTurn(t.Context(), provider).end()
	must(t, provider.Shutdown(t.Context()))
	expectArrived(t, backend, 2, billed)
}
