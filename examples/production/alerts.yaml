groups:
  - name: genaiguard
    rules:
      - alert: TokenTotalsInDoubt
        expr: |
          sum by (job) (rate(genaiguard_traces_total{accounting!="exact"}[15m]))
            / sum by (job) (rate(genaiguard_traces_total[15m])) > 0.01
        for: 15m
      - alert: TokensWithoutTenant
        expr: sum by (job) (rate(genaiguard_usage_input_tokens_total{tenant=""}[15m])) > 0
