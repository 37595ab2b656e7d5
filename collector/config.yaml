# Receives OTLP on loopback, and sends the repaired traces to BACKEND_URL. What it has
# acknowledged survives a crash, in ./storage.
#   _build/otelcol-genaiguard --config config.yaml
extensions:
  file_storage:
    directory: storage
    create_directory: true

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318
  otlp/demo_backend:
    protocols:
      http:
        endpoint: 127.0.0.1:14318

processors:
  # For a container of 256 MiB.
  memory_limiter:
    check_interval: 1s
    limit_mib: 205
    spike_limit_mib: 51
  genaiguard:

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_URL:-http://127.0.0.1:14318}
    sending_queue:
      storage: file_storage
    retry_on_failure:
      max_elapsed_time: 0s
  file/demo_backend:
    path: traces.jsonl
    append: true

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, genaiguard]
      exporters: [otlp_http]
    # Stands in for a backend until BACKEND_URL is set, and appends to traces.jsonl.
    traces/demo_backend:
      receivers: [otlp/demo_backend]
      exporters: [file/demo_backend]
