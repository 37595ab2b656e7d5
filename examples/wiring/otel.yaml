file_format: "1.0"
resource:
  attributes:
    - name: service.name
      value: planner
tracer_provider:
  processors: [] # The application adds its exporter, behind the guard.
  sampler:
    parent_based:
      root:
        always_on: {}
meter_provider:
  readers:
    - periodic:
        exporter:
          otlp_http:
            endpoint: ${METRICS_ENDPOINT}
