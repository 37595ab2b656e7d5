# Receives OTLP on loopback and appends the repaired traces to traces.jsonl.
#   _build/otelcol-genaiguard --config config.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318

processors:
  genaiguard:

exporters:
  file:
    path: traces.jsonl
    append: true

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [genaiguard]
      exporters: [file]
