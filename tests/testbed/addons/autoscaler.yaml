# Has the names that cctl edits in the cluster autoscaler's example. It scales nothing.
apiVersion: apps/v1
kind: Deployment
metadata: { name: cluster-autoscaler }
spec:
  selector: { matchLabels: &labels { app: scaling } }
  template:
    metadata: { labels: *labels }
    spec:
      volumes: [{ name: ssl-certs, hostPath: { path: /absent } }]
      containers: [{ name: cluster-autoscaler, image: "registry.test/toolbox:1", command: [run, --cloud-provider=other] }]
