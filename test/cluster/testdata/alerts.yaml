# For promtool: each alert fires on the series that it is about, and none on a healthy node's.
rule_files: [../../../packaging/monitoring/alerts.yaml]
tests:
  - name: a healthy node
    interval: 1m
    input_series:
      - {series: 'up{job="odradek",instance="a"}', values: 1x30}
      - {series: 'up{job="another",instance="b"}', values: 0x30}
      - {series: 'odradek_ready{job="odradek",instance="a"}', values: 0x5 1x24}
      - {series: 'odradek_controller{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_controller{job="odradek",instance="cut-off"}', values: 0x30}
      - {series: 'odradek_quorum_in_touch{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_quorum_in_touch{job="odradek",instance="cut-off"}', values: 0x30}
      - {series: 'odradek_broker_up{job="odradek",instance="a",broker="2"}', values: 1x30}
      - {series: 'odradek_broker_up{job="odradek",instance="cut-off",broker="2"}', values: 0x30}
      - {series: 'odradek_quorum_term{job="odradek",instance="a"}', values: 1x20 2x9}
      - {series: 'odradek_offline_partitions{job="odradek",instance="a"}', values: 0x30}
      - {series: 'odradek_under_min_isr_partitions{job="odradek",instance="a"}', values: 0x30}
      - {series: 'odradek_under_replicated_partitions{job="odradek",instance="a"}', values: 0x26 4x3}
      - {series: 'odradek_dir_online{job="odradek",instance="a",dir="/d"}', values: 1x30}
      - {series: 'odradek_dir_full{job="odradek",instance="a",dir="/d"}', values: 0x30}
      - {series: 'odradek_dir_size_bytes{job="odradek",instance="a",dir="/d"}', values: 1000x30}
      - {series: 'odradek_dir_free_bytes{job="odradek",instance="a",dir="/d"}', values: 900-1x30}
      - {series: 'odradek_dir_sync_duration_seconds_bucket{job="odradek",instance="a",dir="/d",le="0.1"}', values: 0+100x30}
      - {series: 'odradek_dir_sync_duration_seconds_bucket{job="odradek",instance="a",dir="/d",le="+Inf"}', values: 0+100x30}
      - {series: 'odradek_request_duration_seconds_count{job="odradek",instance="a",api="Produce"}', values: 0+100x30}
      - {series: 'odradek_request_errors_total{job="odradek",instance="a",api="Produce",error="E"}', values: 0+1x30}
      - {series: 'odradek_oldest_open_transaction_seconds{job="odradek",instance="a"}', values: 60x30}
      - {series: 'odradek_certificate_expiry_timestamp_seconds{job="odradek",instance="a",listener="SSL"}', values: 9000000x30}
      - {series: 'kafka_consumergroup_lag_sum{job="odradek",instance="a",consumergroup="slow",topic="t"}', values: 50x30}
      - {series: 'kafka_consumergroup_current_offset_sum{job="odradek",instance="a",consumergroup="slow",topic="t"}', values: 0+1x30}
      - {series: 'kafka_consumergroup_lag_sum{job="odradek",instance="a",consumergroup="idle",topic="t"}', values: 0x30}
      - {series: 'kafka_consumergroup_current_offset_sum{job="odradek",instance="a",consumergroup="idle",topic="t"}', values: 7x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

  - name: everything at once
    interval: 1m
    input_series:
      - {series: 'up{job="odradek",instance="b"}', values: 0x30}
      - {series: 'odradek_ready{job="odradek",instance="a"}', values: 0x30}
      - {series: 'odradek_controller{job="odradek",instance="a"}', values: 0x30}
      - {series: 'odradek_quorum_in_touch{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_broker_up{job="odradek",instance="a",broker="2"}', values: 0x30}
      - {series: 'odradek_quorum_term{job="odradek",instance="a"}', values: 1+1x30}
      - {series: 'odradek_offline_partitions{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_under_min_isr_partitions{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_under_replicated_partitions{job="odradek",instance="a"}', values: 1x30}
      - {series: 'odradek_dir_online{job="odradek",instance="a",dir="/d"}', values: 0x30}
      - {series: 'odradek_dir_full{job="odradek",instance="a",dir="/d"}', values: 1x30}
      - {series: 'odradek_dir_size_bytes{job="odradek",instance="a",dir="/low"}', values: 1000x30}
      - {series: 'odradek_dir_free_bytes{job="odradek",instance="a",dir="/low"}', values: 50x30}
      - {series: 'odradek_dir_size_bytes{job="odradek",instance="a",dir="/fast"}', values: 1000x30}
      - {series: 'odradek_dir_free_bytes{job="odradek",instance="a",dir="/fast"}', values: 300-1x30}
      - {series: 'odradek_dir_sync_duration_seconds_bucket{job="odradek",instance="a",dir="/d",le="1"}', values: 0+100x30}
      - {series: 'odradek_dir_sync_duration_seconds_bucket{job="odradek",instance="a",dir="/d",le="+Inf"}', values: 0+100x30}
      - {series: 'odradek_request_duration_seconds_count{job="odradek",instance="a",api="Produce"}', values: 0+100x30}
      - {series: 'odradek_request_errors_total{job="odradek",instance="a",api="Produce",error="E"}', values: 0+10x30}
      - {series: 'odradek_oldest_open_transaction_seconds{job="odradek",instance="a"}', values: 0+60x30}
      - {series: 'odradek_certificate_expiry_timestamp_seconds{job="odradek",instance="a",listener="SSL"}', values: 90000x30}
      - {series: 'kafka_consumergroup_lag_sum{job="odradek",instance="a",consumergroup="g",topic="t"}', values: 50x30}
      - {series: 'kafka_consumergroup_current_offset_sum{job="odradek",instance="a",consumergroup="g",topic="t"}', values: 7x30}
    promql_expr_test:
      - {expr: 'count(count by (alertname) (ALERTS{alertstate="firing"}))', eval_time: 30m, exp_samples: [{labels: "{}", value: 16}]}
      - {expr: 'count(ALERTS{alertstate="firing",alertname="OdradekDiskFilling"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 2}]}
