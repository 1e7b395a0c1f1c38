# A binding that holds four replicas and now wants ten. Aggregated fills the cluster in use before any other.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: worker-deployment
  namespace: shop
  creationTimestamp: "2026-03-02T09:00:00Z"
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: worker}
  replicas: 10
  replicaRequirements:
    resourceRequest: {cpu: "1", memory: 2Gi}
  clusters:
    - {name: dublin, replicas: 4}
  placement:
    clusterAffinity:
      exclude: [lab]
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
