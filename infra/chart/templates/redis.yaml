{{- $this := list $ "redis" }}
{{- if .Values.staticPodUser }}
{{- else if .Values.redis.url }}
{{- if contains "@" .Values.redis.url }}
{{- fail "redis.url must hold no credentials: put the password in the Secret that redis.passwordSecret names" }}
{{- end }}
{{- if not .Values.redis.passwordSecret }}
{{- fail "redis.url needs redis.passwordSecret: whoever can write to Redis can evict pods" }}
{{- end }}
{{- else }}
{{- if not .Values.redis.passwordSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-redis" .Release.Name) }}
apiVersion: v1
kind: Secret
metadata: {{- include "berth.metadata" $this | nindent 2 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 40 | b64enc) $existing | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "berth.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "berth.componentLabels" $this | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
# Redis is a cache that Berth rebuilds from the API server, so it needs no volume.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "berth.componentLabels" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.componentLabels" $this | nindent 8 }}
    spec:
      {{- include "berth.podSettings" $ | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          command: [sh, -c, {{ .Files.Get "files/start-redis.sh" | quote }}, start-redis]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {{- include "berth.password" $ | nindent 16 }}
          ports: [{name: redis, containerPort: 6379}]
          livenessProbe: {exec: {command: [redis-cli, -e, ping]}, timeoutSeconds: 5}
          readinessProbe: {exec: {command: [redis-cli, -e, ping]}, periodSeconds: 2, timeoutSeconds: 5}
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{- include "berth.confinement" $ | nindent 12 }}
{{- end }}
