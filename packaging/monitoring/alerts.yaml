# Alert rules for Prometheus. Each cluster is one job, with "odradek" in its name.
groups:
  - name: odradek
    rules:
      - alert: OdradekNodeUnreachable
        expr: up{job=~".*odradek.*"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradeknodeunreachable

      - alert: OdradekBrokerDown
        expr: min by (job, broker) (odradek_broker_up and on (job, instance) odradek_quorum_in_touch == 1) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Broker {{ $labels.broker }} is down."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekbrokerdown

      - alert: OdradekNodeNotReady
        expr: odradek_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is still starting, or out of sync."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradeknodenotready

      - alert: OdradekNoController
        expr: max by (job) (odradek_controller) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no controller, so nothing can fail over."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradeknocontroller

      - alert: OdradekControllerUnstable
        expr: max by (job) (changes(odradek_quorum_term[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The controller was elected {{ $value }} times in 15 minutes."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekcontrollerunstable

      - alert: OdradekPartitionsOffline
        expr: max by (job) (odradek_offline_partitions) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekpartitionsoffline

      - alert: OdradekPartitionsUnderMinISR
        expr: sum by (job) (odradek_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have too few replicas in sync to commit records."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekpartitionsunderminisr

      - alert: OdradekPartitionsUnderReplicated
        expr: sum by (job) (odradek_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions have a replica out of sync."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekpartitionsunderreplicated

      - alert: OdradekDiskOffline
        expr: odradek_dir_online == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has failed."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekdiskoffline

      - alert: OdradekDiskFull
        expr: odradek_dir_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is full, and refuses records."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekdiskfull

      - alert: OdradekDiskFilling
        expr: >-
          odradek_dir_free_bytes / odradek_dir_size_bytes < 0.1
          or predict_linear(odradek_dir_free_bytes[6h], 86400) < 0 and odradek_dir_free_bytes / odradek_dir_size_bytes < 0.4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has under 10% free, or will be full within a day."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekdiskfilling

      - alert: OdradekSyncsSlow
        expr: histogram_quantile(0.99, rate(odradek_dir_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One sync in a hundred in {{ $labels.dir }} on {{ $labels.instance }} takes {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradeksyncsslow

      - alert: OdradekWritesFailing
        expr: >-
          sum by (job, instance) (rate(odradek_request_errors_total{api="Produce"}[5m]))
          / sum by (job, instance) (rate(odradek_request_duration_seconds_count{api="Produce"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the writes at {{ $labels.instance }} get an error."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekwritesfailing

      - alert: OdradekTransactionOpen
        expr: odradek_oldest_open_transaction_seconds > 1200
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A transaction at {{ $labels.instance }} has been open for {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradektransactionopen

      - alert: OdradekCertificateExpiring
        expr: odradek_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.listener }} on {{ $labels.instance }} runs out in {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekcertificateexpiring

      - alert: OdradekGroupStalled
        expr: >-
          sum by (job, consumergroup, topic) (kafka_consumergroup_lag_sum) > 0
          and sum by (job, consumergroup, topic) (changes(kafka_consumergroup_current_offset_sum[5m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.consumergroup }} has {{ $value }} records to read in {{ $labels.topic }}, and commits none."
          runbook_url: https://github.com/odradek-mq/odradek/blob/main/docs/alerts.md#odradekgroupstalled
