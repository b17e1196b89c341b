# Has the names that cctl edits. It does not run.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cloud-controller-manager }
spec:
  selector: { matchLabels: &labels { app: cloud-controller } }
  template:
    metadata: { labels: *labels }
    spec:
      volumes: [{ name: cloudconfig, hostPath: { path: /etc/kubernetes/a } }]
      containers:
        - name: cloud-controller-manager
          env: [{ name: KUBERNETES_SERVICE_HOST, value: localhost }]
          volumeMounts: [{ name: cloudconfig, mountPath: /a }]
