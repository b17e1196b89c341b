# Has the names that cctl edits in metrics-server's release, which leaves all labels to kustomize. It serves nothing.
apiVersion: apps/v1
kind: Deployment
metadata: { name: metrics-server }
spec:
  template:
    spec:
      containers: [{ name: metrics-server, image: "registry.test/toolbox:1" }]
---
apiVersion: v1
kind: Service
metadata: { name: metrics-server }
spec: { ports: [{ port: 443 }] }
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: { name: v1beta1.metrics.k8s.io }
spec:
  { group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
    service: { namespace: kube-system, name: metrics-server } }
