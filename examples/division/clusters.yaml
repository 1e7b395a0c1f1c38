# Member clusters, as `kubectl get clusters -o yaml` on a Karmada control plane shows them, cut to what matters.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: frankfurt
  labels: {tier: production}
spec: {provider: aws, region: eu-central}
status:
  resourceSummary:
    allocatable: {cpu: "64", memory: 256Gi, pods: "440"}
    allocated: {cpu: "28", memory: 96Gi, pods: "130"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: dublin
  labels: {tier: production}
spec: {provider: aws, region: eu-west}
status:
  resourceSummary:
    allocatable: {cpu: "32", memory: 128Gi, pods: "220"}
    allocated: {cpu: "14", memory: 40Gi, pods: "60"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: virginia
  labels: {tier: production}
spec:
  provider: aws
  region: us-east
  taints:
    - {key: maintenance, effect: NoSchedule}
status:
  resourceSummary:
    allocatable: {cpu: "128", memory: 512Gi, pods: "880"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: lab
  labels: {tier: test}
spec: {region: eu-central}
status:
  resourceSummary:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
