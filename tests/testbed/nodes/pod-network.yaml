# A pod network for nodes on one link: a bridge on each, and a route to each other's pods.
apiVersion: v1
kind: ServiceAccount
metadata: { name: pod-network, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: pod-network }
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: pod-network }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pod-network }
subjects:
  - { kind: ServiceAccount, name: pod-network, namespace: kube-system }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: pod-network, namespace: kube-system }
spec:
  selector:
    matchLabels: { app: pod-network }
  template:
    metadata:
      labels: { app: pod-network }
    spec:
      serviceAccountName: pod-network
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{ operator: Exists }]
      volumes:
        - { name: cni, hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate } }
      containers:
        - name: routes
          image: registry.test/toolbox:1
          securityContext: { capabilities: { add: [NET_ADMIN] } }
          volumeMounts: [{ name: cni, mountPath: /cni }]
          env:
            - { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
          command: [sh, -c]
          args:
            - |
              fields='{.metadata.name} {.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
              while :; do
                kubectl get nodes --watch --output "jsonpath=$fields" | while read -r name pods address; do
                  case $pods in */*) ;; *) continue ;; esac
                  if [ "$name" != "$NODE" ]; then
                    [ -z "$address" ] || ip route replace "$pods" via "$address"
                  elif [ ! -e /cni/10-bridge.conflist ]; then
                    cat >/cni/draft <<CONFIG
              { "cniVersion": "1.0.0", "name": "pods", "plugins": [{
                "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true, "ipMasq": true,
                "ipam": { "type": "host-local", "subnet": "$pods" } }] }
              CONFIG
                    mv /cni/draft /cni/10-bridge.conflist
                  fi
                done
                sleep 1
              done
