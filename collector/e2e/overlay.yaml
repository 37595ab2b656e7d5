# Merged over ../config.yaml: free ports, a short wait, and a second pipeline
# without the processor, to compare with.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:0
      http:
        endpoint: 127.0.0.1:${env:OTLP_PORT}

processors:
  genaiguard:
    wait_duration: 500ms

exporters:
  file/unguarded:
    path: unguarded.jsonl

service:
  pipelines:
    traces/unguarded:
      receivers: [otlp]
      exporters: [file/unguarded]
  telemetry:
    logs:
      level: warn
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: 127.0.0.1
                port: ${env:METRICS_PORT}
