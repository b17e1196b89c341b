# Who did what, to which object and when. Only changes of RBAC are logged with their content,
# so no Secret, ConfigMap, token or pod's environment gets into the log.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", /version]
  # Heartbeats and leader elections would be most of the log.
  - level: None
    userGroups: ["system:nodes"]
    resources: &leases [{ group: coordination.k8s.io, resources: [leases] }]
  - level: None
    users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
    resources: *leases
  - level: Request
    verbs: [create, update, patch, delete, deletecollection]
    resources: [{ group: rbac.authorization.k8s.io }]
  - level: Metadata
