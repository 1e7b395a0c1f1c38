# Each installation is taken to be one Prometheus job. Series that kube-scheduler also has are narrowed to Berth's
# by `and on (job) berth_leader`.
groups:
  - name: berth
    rules:
      - alert: BerthHasNoLeader
        # Looking back a day catches an installation whose targets have gone altogether.
        expr: max by (job) (max_over_time(berth_leader[1d])) unless max by (job) (berth_leader) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No queue owner leads, so no pod is placed.
          description: Run `berth status`, and read the queue owner's log.
      - alert: BerthIsHeld
        expr: max by (job) (berth_held) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The queue owner's view of the cluster is not current, so no pod is placed.
          description: The queue owner's /readyz names the cause.
      - alert: BerthHasNoFilterWorkers
        expr: max by (job) (berth_filter_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No filter worker can take a task.
          description: "`berth status` shows workers whose version or configuration differs from the owner's."
      - alert: BerthBindsNothing
        expr: |
          sum by (job) (min_over_time(scheduler_cache_size{type="assumed_pods"}[5m])) > 0
          and on (job) sum by (job) (rate(berth_owner_outcomes_total{outcome="bound"}[5m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pods have been given nodes, and none gets bound.
          description: Check the binder, admission webhooks, and the provisioning of volumes.
      - alert: BerthIsPaused
        expr: max by (job) (berth_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Scheduling has been paused for an hour.
          description: "`berth resume` lets it go on."
      - alert: BerthFallsBehind
        expr: |
          sum by (job) (scheduler_pending_pods{queue="active"}) > 1000
          and on (job) max by (job) (berth_paused) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1,000 pods have been waiting for their turn.
          description: If the orders stream lags, the API server is the limit. Otherwise add filter workers.
      - alert: BerthStreamLags
        expr: max by (job, stream) (berth_stream_lag) > 200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait on the {{ $labels.stream }} stream."
          description: Its reader is slow or absent.
      - alert: BerthAttemptsFail
        expr: |
          sum by (job) (rate(scheduler_schedule_attempts_total{result="error"}[5m]))
            / sum by (job) (rate(scheduler_schedule_attempts_total[5m])) > 0.05
          and on (job) berth_leader
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts end in an error."
          description: The pods' PodScheduled conditions give the errors.
      - alert: BerthKeepsStartingOver
        expr: sum by (job) (increase(berth_epochs_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: The state has been rebuilt more than five times in 15 minutes.
          description: Each time lists the whole cluster. The queue owner logs the cause after "starting over".
      - alert: BerthCollidesWithAnotherScheduler
        expr: sum by (job) (increase(berth_owner_outcomes_total{outcome="foreign_collisions"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Another scheduler took room that Berth had planned on.
          description: Give Berth nodes of its own with --node-selector.
      - alert: BerthShadowDisagrees
        expr: sum by (job, result) (increase(berth_shadow_findings_total{result=~"refused|left_pending"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "Berth disagrees with the scheduler in charge ({{ $labels.result }})."
          description: The shadow's log and `berth status --shadow` give the pods and the reasons.
