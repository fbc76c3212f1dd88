# Holdfast on every node. Set the image and the output, then: kubectl apply -f daemonset.yaml
# `make image` builds the image. docs/containers.md explains the rest.
apiVersion: v1
kind: Namespace
metadata:
  name: holdfast
  labels:
    pod-security.kubernetes.io/enforce: privileged # for the hostPath volumes
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: holdfast, namespace: holdfast}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: holdfast}
rules:
  # Namespaces and nodes can go too, if you turn them off under add_resource_metadata.
  - apiGroups: [""]
    resources: [pods, namespaces, nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: holdfast}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast}
subjects:
  - {kind: ServiceAccount, name: holdfast, namespace: holdfast}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: holdfast, namespace: holdfast}
data:
  holdfast.yml: |
    name: ${NODE_NAME}
    spool:
      path: /var/lib/holdfast
      max_size: 1GiB
    inputs:
      - type: containers
        runtime: kubernetes
        kubernetes.in_cluster: true
        hints.enabled: true
        exclude_containers: [^holdfast/]    # or its own log would be read back
    outputs:
      - type: elasticsearch
        hosts: ["https://elasticsearch.example:9200"]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: holdfast, namespace: holdfast}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: holdfast}
  template:
    metadata:
      labels: {app.kubernetes.io/name: holdfast}
    spec:
      serviceAccountName: holdfast
      tolerations:
        - operator: Exists
      containers:
        - name: holdfast
          image: localhost/holdfast:2.0.0
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          securityContext:
            runAsUser: 0 # who owns the logs
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 20m, memory: 48Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/holdfast, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: links, mountPath: /var/log/containers, readOnly: true}
            - {name: spool, mountPath: /var/lib/holdfast}
      volumes:
        - {name: config, configMap: {name: holdfast}}
        - {name: pods, hostPath: {path: /var/log/pods}}
        - {name: links, hostPath: {path: /var/log/containers}}
        # On the node, so that positions and unsent events outlast the pod.
        - {name: spool, hostPath: {path: /var/lib/holdfast, type: DirectoryOrCreate}}
