# Berth's CompositePodGroup: the fields of scheduling.k8s.io's, for clusters that do not serve that kind.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositepodgroups.scheduling.berth.dev
spec:
  group: scheduling.berth.dev
  scope: Namespaced
  names: {kind: CompositePodGroup, plural: compositepodgroups, singular: compositepodgroup, shortNames: [bcpg]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Minimum, type: integer, jsonPath: .spec.schedulingPolicy.gang.minGroupCount}
        - {name: Parent, type: string, jsonPath: .spec.parentCompositePodGroupName}
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="CompositePodGroupInitiallyScheduled")].reason
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Groups that are placed together. A group joins with spec.parentCompositePodGroupName.
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedulingPolicy]
              x-kubernetes-validations:
                - rule: "!(has(self.disruptionMode) && has(self.disruptionMode.all) && has(self.schedulingPolicy.basic))"
                  message: disruptionMode all needs the gang policy
              properties:
                schedulingPolicy:
                  type: object
                  description: Exactly one of basic and gang.
                  minProperties: 1
                  maxProperties: 1
                  properties:
                    basic: {type: object, description: As many child groups are placed as fit.}
                    gang:
                      type: object
                      required: [minGroupCount]
                      properties:
                        minGroupCount:
                          type: integer
                          format: int32
                          minimum: 1
                          description: No child groups are placed unless this many can be.
                parentCompositePodGroupName:
                  type: string
                  description: A CompositePodGroup in the same namespace. A tree has at most four levels.
                workloadRef:
                  type: object
                  description: If given, all groups of a tree must name the same workload.
                  properties:
                    workloadName: {type: string}
                    templateName: {type: string}
                schedulingConstraints:
                  type: object
                  properties:
                    topology:
                      type: array
                      description: A node label. All the group's pods go to nodes with one value of it.
                      maxItems: 1
                      items:
                        type: object
                        required: [key]
                        properties:
                          key: {type: string, minLength: 1}
                disruptionMode:
                  type: object
                  description: Whether preemption may take single pods, the default, or only all of them.
                  maxProperties: 1
                  properties:
                    single: {type: object}
                    all: {type: object}
                priority:
                  type: integer
                  format: int32
                  maximum: 1000000000
                  description: If given on a root, every member must have this priority.
                priorityClassName:
                  type: string
                  description: Not resolved. Give the class to the pods.
                preemptionPolicy:
                  type: string
                  enum: [PreemptLowerPriority, Never]
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
