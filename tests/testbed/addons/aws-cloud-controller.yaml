# Has the names that cctl edits. Given a toolbox under the real image's name, it admits each new node.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: aws-cloud-controller-manager }
spec:
  selector: { matchLabels: &labels { app: cloud-controller } }
  template:
    metadata: { labels: *labels }
    spec:
      serviceAccountName: cloud-controller
      terminationGracePeriodSeconds: 1
      containers:
        - name: aws-cloud-controller-manager
          command:
            - sh
            - -c
            - |
              taint=node.cloudprovider.kubernetes.io/uninitialized
              while sleep 3; do
                kubectl get nodes --no-headers --output 'custom-columns=:.metadata.name,:.spec.taints[*].key' |
                  grep $taint | while read -r node _; do kubectl taint node "$node" $taint-; done
              done
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: cloud-controller }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: cloud-controller }
rules: [{ apiGroups: [""], resources: [nodes], verbs: [get, list, patch] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: cloud-controller }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller }
subjects: [{ kind: ServiceAccount, name: cloud-controller }]
