# Opens one namespace to the operator: kubectl apply -n NAMESPACE -f namespace.yaml
# Whoever may create a Configuration, a Cluster or a resource there can then read all its Secrets.
apiVersion: v1
kind: ServiceAccount
metadata: { name: cctld-run }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: cctld-run }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cctld-run }
subjects: [{ kind: ServiceAccount, name: cctld-run }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: cctld-operator }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cctld-operator-in-namespace }
subjects: [{ kind: ServiceAccount, name: cctld-operator, namespace: cctl-system }]
