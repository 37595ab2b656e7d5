display_name: GenAI Guard Processor
type: genaiguard
github_project: genaiguard/genaiguard

status:
  class: processor
  disable_codecov_badge: true
  stability:
    alpha: [traces]
  warnings: [Statefulness]

tests:
  config:

attributes:
  processor:
    description: The processor's name in the configuration.
    type: string
  reason:
    description: What ended the wait, or made the processor forget.
    type: string
    enum: [ready, quiet, never_quiet, buffer_full, memory_full, trace_too_large, expired, shutdown]

telemetry:
  metrics:
    processor_genaiguard_buffered_bytes:
      enabled: true
      stability: alpha
      description: The size of the buffered spans as OTLP.
      unit: "By"
      attributes: [processor]
      gauge:
        value_type: int
        async: true
    processor_genaiguard_buffered_spans:
      enabled: true
      stability: alpha
      description: Spans that wait for a verdict or for delivery.
      unit: "{span}"
      attributes: [processor]
      gauge:
        value_type: int
        async: true
    processor_genaiguard_damaged_entries:
      enabled: true
      stability: alpha
      description: Entries in storage that could not be read and were skipped.
      unit: "{entry}"
      attributes: [processor]
      sum:
        value_type: int
        monotonic: true
    processor_genaiguard_duplicate_spans:
      enabled: true
      stability: alpha
      description: Spans that came again unchanged and were dropped.
      unit: "{span}"
      attributes: [processor]
      sum:
        value_type: int
        monotonic: true
    processor_genaiguard_forgotten_traces:
      enabled: true
      stability: alpha
      description: GenAI traces whose facts were dropped.
      unit: "{trace}"
      attributes: [processor, reason]
      sum:
        value_type: int
        monotonic: true
        async: true
    processor_genaiguard_lost_spans:
      enabled: true
      stability: alpha
      description: Held spans that the next consumer refused for good.
      unit: "{span}"
      attributes: [processor]
      sum:
        value_type: int
        monotonic: true
    processor_genaiguard_released_spans:
      enabled: true
      stability: alpha
      description: Held spans that got their verdict.
      unit: "{span}"
      attributes: [processor, reason]
      sum:
        value_type: int
        monotonic: true
        async: true
    processor_genaiguard_remembered_links:
      enabled: true
      stability: alpha
      description: What counts towards max_remembered_links.
      unit: "{span}"
      attributes: [processor]
      gauge:
        value_type: int
        async: true
    processor_genaiguard_remembered_spans:
      enabled: true
      stability: alpha
      description: What counts towards max_remembered_spans.
      unit: "{span}"
      attributes: [processor]
      gauge:
        value_type: int
        async: true
    processor_genaiguard_retried_spans:
      enabled: true
      stability: alpha
      description: Held spans that the next consumer refused and that will be sent again.
      unit: "{span}"
      attributes: [processor]
      sum:
        value_type: int
        monotonic: true
