# Link as a sidecar of an agent that answers on port 9200. It needs Kubernetes 1.29 or later, and these first:
#   kubectl create secret generic report-agent --from-literal=link-token="$(openssl rand -hex 32)" \
#     --from-literal=token="$(reach token create --agent report-agent --provide 'report.*')"
#   kubectl create configmap report-agent --from-file=deploy/link/link.yaml
# A StatefulSet, so that a pod which is replaced gets its inbox and outbox back.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: report-agent
spec:
  serviceName: report-agent
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: report-agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: report-agent }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # For both: first the agent's own stop, then up to 30 s for Link's.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      # A native sidecar (Kubernetes 1.29): it starts before the agent and stops after it, so the outbox is there for
      # the agent's whole life.
      initContainers:
        - name: link
          image: agent-reach:0.2.0
          restartPolicy: Always
          args:
            - link
            - --config=/etc/link/link.yaml
            - --data=/var/lib/reach/link
            - --forward=http://127.0.0.1:9200/
          env:
            - name: REACH_URL
              value: http://reach:7400
            - name: REACH_TOKEN
              valueFrom:
                secretKeyRef: { name: report-agent, key: token }
            - name: REACH_LINK_TOKEN
              valueFrom:
                secretKeyRef: { name: report-agent, key: link-token }
          # Link listens on loopback alone, which an httpGet probe does not reach.
          startupProbe:
            exec:
              command:
                [node, -e, "fetch('http://127.0.0.1:7401/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/link, readOnly: true }
            - { name: link, mountPath: /var/lib/reach }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: agent
          image: report-agent:1.0.0 # yours
          env:
            # For the outbox, at http://127.0.0.1:7401.
            - name: REACH_LINK_TOKEN
              valueFrom:
                secretKeyRef: { name: report-agent, key: link-token }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: config
          configMap: { name: report-agent }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: link
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
