{{- include "reach.check" . -}}
{{- $name := include "reach.name" . -}}
{{- $cluster := .Values.cluster -}}
{{- $scheme := include "reach.scheme" . | upper -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "reach.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ ternary $cluster.replicas 1 $cluster.enabled }}
  {{- end }}
  progressDeadlineSeconds: {{ add .Values.startupSeconds 600 }}
  strategy:
    {{- if $cluster.enabled }}
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- else }}
    # Only one process may hold the data folder.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "reach.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "reach.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "reach.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named reach would otherwise fill the environment with REACH_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.config.shutdown.delay_seconds .Values.config.shutdown.grace_seconds 15 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and $cluster.enabled (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "reach.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: reach
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/reach/config/reach.yaml
            - --data=/var/lib/reach/data
            - "--host=::"
            - --port={{ .Values.service.port }}
          env:
            {{- include "reach.secretEnv" (list "REACH_ADMIN_TOKEN" (dict "existingSecret" (include "reach.adminSecret" .) "key" .Values.adminToken.key)) | indent 12 }}
            {{- if not .Values.config.secret_key_file }}
            {{- include "reach.secretEnv" (list "REACH_SECRET_KEY" (dict "existingSecret" (include "reach.keySecret" .) "key" .Values.secretKey.key)) | indent 12 }}
            {{- end }}
            {{- include "reach.secretEnv" (list "REACH_PREVIOUS_SECRET_KEY" (dict "existingSecret" .Values.secretKey.previousSecret "key" .Values.secretKey.key)) | indent 12 }}
            {{- with $cluster.etcd.urls }}
            - name: REACH_ETCD_URLS
              value: {{ join "," . | quote }}
            {{- end }}
            {{- include "reach.secretEnv" (list "REACH_ETCD_PASSWORD" $cluster.etcd) | indent 12 }}
            {{- include "reach.secretEnv" (list "REACH_POSTGRES_URL" $cluster.postgres) | indent 12 }}
            {{- with $cluster.qdrant.url }}
            - name: REACH_QDRANT_URL
              value: {{ . | quote }}
            {{- end }}
            {{- include "reach.secretEnv" (list "REACH_QDRANT_API_KEY" $cluster.qdrant) | indent 12 }}
            {{- if not .Values.model.inImage }}
            - name: REACH_MODEL_CACHE
              value: {{ if .Values.model.existingClaim }}/var/cache/reach{{ else }}/var/lib/reach/models{{ end }}
            {{- end }}
            {{- with .Values.model.mirror }}
            - name: HF_ENDPOINT
              value: {{ . | quote }}
            {{- end }}
            {{- if .Values.privateCa.existingConfigMap }}
            - name: NODE_EXTRA_CA_CERTS
              value: /etc/reach/ca/{{ .Values.privateCa.key }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: api
              containerPort: {{ .Values.service.port }}
          startupProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div .Values.startupSeconds 2 | max 1 }}
          # /healthz does not depend on the stores, so their outage restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /etc/reach/config, readOnly: true }
            - { name: data, mountPath: /var/lib/reach }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.model.existingClaim }}
            - { name: model, mountPath: /var/cache/reach }
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - { name: tls, mountPath: /etc/reach/tls, readOnly: true }
            {{- end }}
            {{- if $cluster.etcd.tlsSecret }}
            - { name: etcd, mountPath: /etc/reach/etcd, readOnly: true }
            {{- end }}
            {{- if .Values.privateCa.existingConfigMap }}
            - { name: ca, mountPath: /etc/reach/ca, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        - name: data
          {{- if $cluster.enabled }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: { claimName: {{ .Values.persistence.existingClaim | default $name | quote }} }
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.model.existingClaim }}
        - name: model
          persistentVolumeClaim: { claimName: {{ . | quote }} }
        {{- end }}
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: { secretName: {{ . | quote }} }
        {{- end }}
        {{- with $cluster.etcd.tlsSecret }}
        - name: etcd
          secret: { secretName: {{ . | quote }} }
        {{- end }}
        {{- with .Values.privateCa.existingConfigMap }}
        - name: ca
          configMap: { name: {{ . | quote }} }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
