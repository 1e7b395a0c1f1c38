# Hands to Berth every new pod that names no scheduler, in namespaces labelled scheduler=berth.
# In Kubernetes 1.34, kube-apiserver needs --feature-gates=MutatingAdmissionPolicy=true
# and --runtime-config=admissionregistration.k8s.io/v1beta1=true.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: schedule-with-berth
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {scheduler: berth}
    # Berth's own pods must start while Berth is down.
    objectSelector:
      matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [berth]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: names-no-scheduler
      expression: object.spec.schedulerName == "default-scheduler"
  failurePolicy: Ignore
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{spec: Object.spec{schedulerName: "berth"}}'
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: schedule-with-berth
spec:
  policyName: schedule-with-berth
