genaiguard:
genaiguard/all:
  mode: observe
  actions:
    tool_call_id_orphaned: ignore
    usage_invalid: strip
  accounting: leaf_only
  aggregate_prefix: gen_ai.aggregated_usage.
  wait_duration: 2s
  max_wait_duration: 20s
  max_buffered_spans: 10
  max_buffered_bytes: 2000
  remember_duration: 3h
  max_remembered_spans: 30
  max_remembered_links: 40
  storage: file_storage/guard
  metric_attributes: [tenant]
  dialects:
    - name: acme
      scope: acme.
      input: [acme.in]
      input_leaves_out_cache: true
