{{- if and .Values.networkPolicy.enabled (not .Values.staticPodUser) }}
# Only the four roles reach Redis, and Redis reaches nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list $ "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "berth.componentLabels" (list $ "redis") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "berth.labels" . | nindent 14 }}
      ports: [{port: redis}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list $ "roles") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "berth.labels" . | nindent 6 }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: NotIn, values: [redis]}]
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.metricsFrom }}
      ports: [{port: metrics}]
{{- end }}
