# Prometheus alert rules for Berth. They expect its scrape job to be called `berth`.
# Every web process reports the same figures, so each rule takes the highest.
groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(up{job="berth"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web process of Berth answers
          description: Check the web processes, the database and the metrics token. Running work goes on.
      - alert: BerthWorkerSilent
        expr: max by (queue) (berth_worker_silent_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker of the queue {{ $labels.queue }} is silent
          description: If all queues are silent, check beat and Redis first.
      - alert: BerthCyclesStopped
        expr: max(increase(berth_cycle_seconds_count[5m])) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduling cycle has completed for five minutes
          description: No order is being placed. Read the cycle worker's log.
      - alert: BerthCyclesSlow
        expr: histogram_quantile(0.95, max by (le) (rate(berth_cycle_seconds_bucket[10m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One scheduling cycle in twenty takes more than two seconds
          description: Check the length of the queue and the load on the database.
      - alert: BerthTasksFailing
        expr: max(increase(berth_task_failures_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Background tasks keep failing
          description: The workers' logs hold the errors.
      - alert: BerthPoolUnreachable
        expr: max by (pool) (berth_pool_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The pool {{ $labels.pool }} does not answer
          description: Its orders wait. The pool's page gives the cause.
      - alert: BerthGpusUnhealthy
        expr: >-
          sum by (pool) (max by (pool, gpu_model) (berth_gpus_unhealthy))
          / sum by (pool) (max by (pool, gpu_model) (berth_gpus)) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the GPUs of {{ $labels.pool }} are unhealthy
          description: The fleet map shows which, and why.
      - alert: BerthPlacementsFailing
        expr: sum(max by (reason) (increase(berth_placement_failures_total[15m]))) > 10
        labels: {severity: warning}
        annotations:
          summary: More than ten runs failed to start or lost their node in 15 minutes
          description: Each order's history gives the cause.
      - alert: BerthTeardownFailing
        expr: max(berth_teardowns_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work that has ended cannot be removed
          description: Its GPUs stay held, and nobody pays for them.
      - alert: BerthOrderWaitsLong
        expr: max(berth_queue_longest_wait_seconds) > 96 * 3600
        for: 15m
        labels: {severity: info}
        annotations:
          summary: An order has waited for more than four days
          description: The queue page gives the reason.
      - alert: BerthMeteringLate
        expr: max(berth_metering_lag_seconds) > 75 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ledger is more than 75 minutes behind
          description: Metering catches up exactly once its worker runs again.
      - alert: BerthAccountingProblems
        expr: max(berth_accounting_problems) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Metering or reconciliation has found problems
          description: The chargeback page and `berth verify` name them.
