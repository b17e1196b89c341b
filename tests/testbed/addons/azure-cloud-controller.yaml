# Has the names that cctl edits. It does not run.
apiVersion: apps/v1
kind: Deployment
metadata: { name: cloud-controller-manager }
spec:
  selector: { matchLabels: &labels { app: cloud-controller } }
  template:
    metadata: { labels: *labels }
    spec:
      volumes:
        - { name: cloud-config, secret: { secretName: azure-cloud-config } }
        - { name: etc-kubernetes, hostPath: { path: /etc/kubernetes } }
      containers:
        - name: cloud-controller-manager
          args: [--allocate-node-cidrs=true, --cluster-name=other]
          volumeMounts: [{ name: cloud-config, mountPath: /a }, { name: etc-kubernetes, mountPath: /b }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cloud-node-manager }
spec:
  selector: { matchLabels: &labels { app: nodes } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: cloud-node-manager, command: [run, --wait-routes=true] }]
---
{ apiVersion: apps/v1, kind: DaemonSet, metadata: { name: cloud-node-manager-windows } }
---
{ apiVersion: v1, kind: Secret, metadata: { name: azure-cloud-config } }
