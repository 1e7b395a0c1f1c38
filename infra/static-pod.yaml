# Berth as a cluster's only scheduler. Put this in each control-plane node's /etc/kubernetes/manifests, where
# the kubelet starts it with no scheduler's help. One copy leads. docs/install.md says how to make berth.conf.
apiVersion: v1
kind: Pod
metadata:
  name: berth
  namespace: kube-system
  labels: {app.kubernetes.io/name: berth}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: berth
      image: berth:0.2.1
      args: [run, --scheduler-name, default-scheduler, --scheduler-name, berth]
      env:
        - {name: BERTH_KUBECONFIG, value: /etc/kubernetes/berth.conf}
        - {name: BERTH_METRICS_PORT, value: "9464"}
      startupProbe: {httpGet: {host: 127.0.0.1, path: /healthz, port: 9464}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
      livenessProbe: {httpGet: {host: 127.0.0.1, path: /healthz, port: 9464}, timeoutSeconds: 5}
      resources: {requests: {cpu: "1", memory: 1Gi}}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/berth.conf, readOnly: true}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: kubeconfig, hostPath: {path: /etc/kubernetes/berth.conf, type: File}}
    - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
