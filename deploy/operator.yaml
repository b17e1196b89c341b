apiVersion: v1
kind: Namespace
metadata:
  name: cctl-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: cctld-operator, namespace: cctl-system }
---
# All that the operator may do everywhere. It reads no Secret and starts no Job with this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: cctld-operator }
rules:
  - { apiGroups: [terraform.core.oam.dev], resources: [configurations], verbs: [get, list, watch, patch] }
  - { apiGroups: [terraform.core.oam.dev], resources: [configurations/status], verbs: [update] }
  - { apiGroups: [terraform.core.oam.dev], resources: [providers], verbs: [get, list, watch] }
  - { apiGroups: [terraform.core.oam.dev], resources: [providers/status], verbs: [patch] }
  - { apiGroups: [cctl.dev], resources: [clusters], verbs: [get, list, watch, patch] }
  - { apiGroups: [cctl.dev], resources: [clusters/status], verbs: [update] }
  - { apiGroups: [resources.cctl.dev], resources: ["*"], verbs: [get, list, watch, patch] }
  - { apiGroups: [resources.cctl.dev], resources: ["*/status"], verbs: [update] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch] }
  - { apiGroups: [batch], resources: [jobs], verbs: [get, list, watch] }
  - { apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: cctld-operator }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cctld-operator }
subjects: [{ kind: ServiceAccount, name: cctld-operator, namespace: cctl-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: cctld-operator, namespace: cctl-system }
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cctld-operator], verbs: [get, update] }
  - { apiGroups: [""], resources: [podtemplates], resourceNames: [cctld-run], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: cctld-operator, namespace: cctl-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: cctld-operator }
subjects: [{ kind: ServiceAccount, name: cctld-operator, namespace: cctl-system }]
---
# What the operator may do where namespace.yaml is applied.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: cctld-operator-in-namespace }
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get] }
  - { apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete] }
---
# What a run may do there: its order is a Secret, and the default backend keeps Secrets and Leases.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: cctld-run }
rules:
  - { apiGroups: [""], resources: [secrets], verbs: [get, list, create, update, patch, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
---
# Each run's pod. The operator sets the first container's arguments, and adds to its environment.
apiVersion: v1
kind: PodTemplate
metadata: { name: cctld-run, namespace: cctl-system }
template:
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
  spec:
    serviceAccountName: cctld-run
    enableServiceLinks: false
    # A run that is asked to stop waits for the resources in flight.
    terminationGracePeriodSeconds: 3600
    securityContext:
      runAsNonRoot: true
      seccompProfile: { type: RuntimeDefault }
    containers:
      - name: run
        image: cctld:0.1.0
        resources:
          requests: { cpu: 500m, memory: 1Gi }
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts: [{ name: work, mountPath: /tmp }]
    volumes: [{ name: work, emptyDir: {} }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: cctld-operator, namespace: cctl-system }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: cctld }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cctld }
    spec:
      serviceAccountName: cctld-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: operator
          image: cctld:0.1.0
          args: [operator]
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
