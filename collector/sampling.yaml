# Sums the tokens of all spans, and then keeps the costly traces and a tenth of the rest.
#   _build/otelcol-genaiguard --config config.yaml --config sampling.yaml
processors:
  tail_sampling:
    # Above the guard's max_wait_duration, for a trace whose root is held or never comes.
    decision_wait: 75s
    # Above its wait_duration, for spans that are still held when the root has left.
    decision_wait_after_root_received: 15s
    # Spans that come later still follow the decision.
    decision_cache:
      sampled_cache_size: 100000
      non_sampled_cache_size: 100000
    policies:
      - name: costly
        type: numeric_attribute
        numeric_attribute: {key: genaiguard.trace.input_tokens, min_value: 10000}
      - name: some
        type: probabilistic
        probabilistic: {sampling_percentage: 10}

connectors:
  forward:
  signal_to_metrics:
    spans:
      - name: llm.input_tokens
        conditions:
          - span.attributes["gen_ai.usage.input_tokens"] != nil
        sum:
          value: Int(span.attributes["gen_ai.usage.input_tokens"])
          monotonic: true
      - name: llm.output_tokens
        conditions:
          - span.attributes["gen_ai.usage.output_tokens"] != nil
        sum:
          value: Int(span.attributes["gen_ai.usage.output_tokens"])
          monotonic: true

service:
  pipelines:
    traces:
      exporters: [signal_to_metrics, forward]
    traces/sampled:
      receivers: [forward]
      processors: [tail_sampling]
      exporters: [otlp_http]
    metrics:
      receivers: [signal_to_metrics]
      exporters: [otlp_http]
    metrics/demo_backend:
      receivers: [otlp/demo_backend]
      exporters: [file/demo_backend]
