# Merged over ../config.yaml: free ports, and only warnings in the log.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:0
      http:
        endpoint: 127.0.0.1:${env:OTLP_PORT}
  otlp/demo_backend:
    protocols:
      http:
        endpoint: 127.0.0.1:0

exporters:
  otlp_http:
    compression: none

service:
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
