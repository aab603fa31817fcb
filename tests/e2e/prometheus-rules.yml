# For `promtool test rules`. Every role is guaranteed 8 cpus; there is one sample a minute.
rule_files: [../../examples/alerts.yml]
tests:
  - name: only a role that stays below its guarantee and wants more raises the alert
    interval: 1m
    input_series:
      - { series: 'allot_quota_guarantee{role="jobs-wait",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_allocated{role="jobs-wait",resource="cpus"}', values: 2x30 }
      - { series: 'allot_quota_waiting{role="jobs-wait",resource="cpus"}', values: 4x30 }

      - { series: 'allot_quota_guarantee{role="no-offers",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_allocated{role="no-offers",resource="cpus"}', values: 0x30 }
      - { series: 'allot_quota_unsatisfiable{role="no-offers",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_offer_takers{role="no-offers"}', values: 1x30 }

      - { series: 'allot_quota_guarantee{role="idle",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_allocated{role="idle",resource="cpus"}', values: 0x30 }
      - { series: 'allot_quota_waiting{role="idle",resource="cpus"}', values: 0x30 }
      - { series: 'allot_quota_unsatisfiable{role="idle",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_offer_takers{role="idle"}', values: 0x30 }

      - { series: 'allot_quota_guarantee{role="declines",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_allocated{role="declines",resource="cpus"}', values: 0x30 }
      - { series: 'allot_quota_unsatisfiable{role="declines",resource="cpus"}', values: 0x30 }
      - { series: 'allot_quota_offer_takers{role="declines"}', values: 1x30 }

      - { series: 'allot_quota_guarantee{role="recovers",resource="cpus"}', values: 8x30 }
      - { series: 'allot_quota_allocated{role="recovers",resource="cpus"}', values: 2x11 8x18 }
      - { series: 'allot_quota_waiting{role="recovers",resource="cpus"}', values: 20x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: AllotRoleBelowGuarantee, exp_alerts: [] }
      - eval_time: 20m
        alertname: AllotRoleBelowGuarantee
        exp_alerts:
          - exp_labels: { severity: warning, role: jobs-wait, resource: cpus }
            exp_annotations: { summary: "Role jobs-wait wants more, but has 25% of its guarantee of cpus" }
          - exp_labels: { severity: warning, role: no-offers, resource: cpus }
            exp_annotations: { summary: "Role no-offers wants more, but has 0% of its guarantee of cpus" }
