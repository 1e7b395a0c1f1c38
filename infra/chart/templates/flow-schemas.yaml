{{- /* Without these, Berth's requests would queue with every other service account's, in workload-low. */}}
# The Lease and the journal never wait behind binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "berth.clusterName" . }}-leadership
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {{ include "berth.flowSubject" (list $ "queue-owner") }}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"], namespaces: [{{ .Release.Namespace | quote }}]}
        - {apiGroups: [""], resources: [configmaps], verbs: ["*"], namespaces: [{{ .Release.Namespace | quote }}]}
---
# The rest gets kube-scheduler's level.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "berth.clusterName" . }}-scheduling
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 810
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {{ include "berth.flowSubject" (list $ "informer") }}
        {{- if not .Values.staticPodUser }}
        - {{ include "berth.flowSubject" (list $ "binder") }}
        {{- end }}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
