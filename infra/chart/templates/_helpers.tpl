{{/* Starts the name of an object that is in no namespace, so that two installations never share one. */}}
{{- define "berth.clusterName" -}}
{{ .Release.Namespace }}.{{ .Release.Name }}
{{- end }}

{{- define "berth.labels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "berth.componentLabels" -}}
{{ include "berth.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "berth.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "berth.componentLabels" . | nindent 2 }}
{{- end }}

{{/* Who acts for a role, as RBAC names it. Takes (list $ role). */}}
{{- define "berth.subject" -}}
{{- $ := first . -}}
{{- if $.Values.staticPodUser -}}
{apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ $.Values.staticPodUser | quote }}}
{{- else -}}
{kind: ServiceAccount, name: {{ $.Release.Name }}-{{ last . }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/* The same, as a FlowSchema names it. */}}
{{- define "berth.flowSubject" -}}
{{- $ := first . -}}
{{- if $.Values.staticPodUser -}}
{kind: User, user: {name: {{ $.Values.staticPodUser | quote }}}}
{{- else -}}
{kind: ServiceAccount, serviceAccount: {name: {{ $.Release.Name }}-{{ last . }}, namespace: {{ $.Release.Namespace | quote }}}}
{{- end }}
{{- end }}

{{- define "berth.password" -}}
secretKeyRef: {name: {{ .Values.redis.passwordSecret | default (printf "%s-redis" .Release.Name) | quote }}, key: password}
{{- end }}

{{- define "berth.podSettings" -}}
{{ toYaml .Values.placement }}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
# A Service named berth-metrics would otherwise set BERTH_METRICS_PORT.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "berth.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
