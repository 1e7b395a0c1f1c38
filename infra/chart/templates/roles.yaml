{{- if not .Values.staticPodUser }}
{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list $ "config") | nindent 2 }}
data:
  config.yaml: |
    {{- merge (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") . | toYaml | nindent 4 }}
{{- end }}
{{- range $role, $values := .Values.roles }}
{{- $this := list $ $role }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" $this | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  # Roles work only with others of their own version and configuration, so a rolling update would wait for ever.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "berth.componentLabels" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.componentLabels" $this | nindent 8 }}
      annotations:
        checksum/config: {{ toJson $.Values.config | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ $.Values.metricsPort | quote }}
    spec:
      {{- include "berth.podSettings" $ | nindent 6 }}
      serviceAccountName: {{ $.Release.Name }}-{{ $role }}
      automountServiceAccountToken: {{ ne $role "filter" }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.componentLabels" $this | nindent 20 }}
      containers:
        - name: {{ $role }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          args: [{{ $role }}]
          env:
            - {name: BERTH_INSTALLATION, value: {{ $.Release.Name | quote }}}
            - {name: BERTH_NAMESPACE, value: {{ $.Release.Namespace | quote }}}
            - {name: BERTH_REDIS, value: {{ $.Values.redis.url | default (printf "redis://%s-redis:6379/0" $.Release.Name) | quote }}}
            - name: BERTH_REDIS_PASSWORD
              valueFrom: {{- include "berth.password" $ | nindent 16 }}
            - {name: BERTH_METRICS_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: BERTH_METRICS_PORT, value: {{ $.Values.metricsPort | quote }}}
            {{- with $.Values.schedulerNames }}
            - {name: BERTH_SCHEDULER_NAME, value: {{ join "," . | quote }}}
            {{- end }}
            {{- if $.Values.config }}
            - {name: BERTH_CONFIG, value: /etc/berth/config.yaml}
            {{- end }}
            {{- if $.Values.karmada.enabled }}
            - {name: BERTH_KARMADA, value: "true"}
            {{- end }}
            {{- $plane := and $.Values.karmada.enabled (ne $role "filter") $.Values.karmada.kubeconfigSecret }}
            {{- if $plane }}
            - {name: BERTH_KUBECONFIG, value: /etc/karmada/kubeconfig}
            {{- end }}
            {{- range $name, $value := $.Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          ports: [{name: metrics, containerPort: {{ $.Values.metricsPort }}}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "berth.confinement" $ | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $plane }}
            - {name: karmada, mountPath: /etc/karmada, readOnly: true}
            {{- end }}
            {{- if $.Values.config }}
            - {name: config, mountPath: /etc/berth, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        {{- if $plane }}
        - {name: karmada, secret: {secretName: {{ $plane | quote }}}}
        {{- end }}
        {{- if $.Values.config }}
        - {name: config, configMap: {name: {{ $.Release.Name }}-config}}
        {{- end }}
{{- end }}
{{- end }}
