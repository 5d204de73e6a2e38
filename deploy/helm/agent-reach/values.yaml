image:
  # Build it from deploy/Dockerfile and push it to your own registry.
  repository: agent-reach
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Replaces the name of every resource, which is otherwise made from the release's.
fullnameOverride: ""

# The server's configuration file. It becomes a ConfigMap, so name secrets as {file: PATH} and mount them with
# extraVolumes. A change rolls the pods. Endpoints post their results to the Service's address; set public_url if some
# are outside Kubernetes.
config:
  # A pod's termination grace period follows from these.
  shutdown:
    # How long a pod that is told to stop goes on taking calls, while proxies learn that it is going.
    delay_seconds: 5
    # The longest that it then waits for running calls. It stops as soon as they have ended or met their deadlines, so
    # keep this above the `timeout_ms` of your slowest offer.
    grace_seconds: 300

adminToken:
  # A Secret that holds the operator's token. When empty, the chart makes one and keeps it across upgrades and
  # uninstalls. Tools that only render the chart, such as Argo CD, would make a new one each time: they must set this.
  existingSecret: ""
  key: admin-token

secretKey:
  # A Secret with the key that seals the Directory's secrets: any text of 32 characters or more. When empty, the chart
  # makes NAME-key and keeps it, as it does the admin token, and tools that only render the chart must set this too.
  # No backup of the stores holds the key, so keep a copy.
  existingSecret: ""
  # While the key is being replaced: the Secret with the old one.
  previousSecret: ""
  key: secret-key

# Off: one replica, with embedded stores on the volume of `persistence`. On: equal replicas on etcd and PostgreSQL,
# which the chart does not install.
cluster:
  enabled: false
  # Unused while autoscaling is on.
  replicas: 2
  etcd:
    # Such as https://etcd-0.etcd:2379. The user and the prefix go in config.etcd.
    urls: []
    # A Secret with the password of config.etcd.user.
    existingSecret: ""
    key: password
    # A Secret with ca.crt, tls.crt and tls.key, for mutual TLS.
    tlsSecret: ""
  postgres:
    # A Secret with a URL such as postgres://reach:PASSWORD@db:5432/reach?sslmode=verify-full.
    existingSecret: ""
    key: url
  qdrant:
    # Without Qdrant, each new pod embeds every capability again.
    url: ""
    # A Secret with the API key.
    existingSecret: ""
    key: api-key

# The volume of the embedded stores. It outlives an uninstall. Use block storage: SQLite is not safe on NFS.
persistence:
  size: 20Gi
  # The cluster's default when empty.
  storageClass: ""
  existingClaim: ""

model:
  # True for an image built with `--target with-model`; nothing is downloaded then.
  inImage: false
  # A ReadWriteMany claim in which pods share the downloaded model. When empty, it is kept on the volume of
  # `persistence`, or, in a cluster, downloaded by each new pod.
  existingClaim: ""
  # A mirror of the model hub.
  mirror: ""

tls:
  # A Secret with tls.crt and tls.key. Reach then serves TLS itself.
  existingSecret: ""

# A ConfigMap with a private CA's certificates, trusted for endpoints, PostgreSQL, Qdrant and the model's mirror.
privateCa:
  existingConfigMap: ""
  key: ca.crt

service:
  type: ClusterIP
  # REST, gRPC, MCP, A2A, the console and the metrics share this port.
  port: 7400
  annotations: {}

# The model runs in the pod, within this memory. There is no CPU limit, since throttling delays heartbeats.
resources:
  requests:
    cpu: 500m
    memory: 768Mi
  limits:
    memory: 2Gi

# How long a start may take: it migrates, downloads the model and embeds what has no stored vector.
startupSeconds: 1200

# For a cluster only.
autoscaling:
  enabled: false
  minReplicas: 2
  # Each replica opens its own connections to PostgreSQL.
  maxReplicas: 6
  targetCpuPercent: 70

# For a cluster only: around a single replica it would either do nothing or block every drain of its node.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # Who may connect; by default the pods of this namespace. Add your ingress controller and Prometheus.
  from:
    - podSelector: {}
  # Egress rules besides DNS. When empty, everything but link-local addresses is allowed. A list of your own must
  # cover the stores, the endpoints, callbacks and peers.
  egress: []

monitoring:
  # Labels by which Prometheus selects the two resources below. Both need the Prometheus operator.
  labels: {}
  serviceMonitor:
    enabled: false
    interval: 30s
    # How Prometheus checks the certificate of tls.existingSecret.
    tlsConfig: {}
  alerts:
    enabled: false
    # Where your team reads docs/runbook.md; each alert links to its section.
    runbookUrl: docs/runbook.md
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard:
    enabled: false

# Further variables, such as OTEL_EXPORTER_OTLP_ENDPOINT or HTTPS_PROXY, in the form of a container's `env`.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Reach does not use the Kubernetes API, so no token is mounted.
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# When empty, a cluster's replicas prefer different nodes and zones.
topologySpreadConstraints: []

# These meet the "restricted" Pod Security Standard. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
