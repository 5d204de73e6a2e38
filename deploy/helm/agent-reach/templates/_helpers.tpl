{{/* Short enough to take a suffix. */}}
{{- define "reach.name" -}}
{{- $name := ternary .Release.Name (printf "%s-reach" .Release.Name) (contains "reach" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "reach.selector" -}}
app.kubernetes.io/name: agent-reach
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "reach.labels" -}}
{{ include "reach.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "reach.metadata" -}}
name: {{ include "reach.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "reach.labels" . | nindent 2 }}
{{- end -}}

{{- define "reach.adminSecret" -}}
{{- .Values.adminToken.existingSecret | default (include "reach.name" .) -}}
{{- end -}}

{{- define "reach.keySecret" -}}
{{- .Values.secretKey.existingSecret | default (printf "%s-key" (include "reach.name" .)) -}}
{{- end -}}

{{- define "reach.scheme" -}}
{{- if .Values.tls.existingSecret }}https{{ else }}http{{ end -}}
{{- end -}}

{{- define "reach.url" -}}
{{ include "reach.scheme" . }}://{{ include "reach.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end -}}

{{/* Takes the variable's name and a map with existingSecret and key. */}}
{{- define "reach.secretEnv" -}}
{{- $source := index . 1 -}}
{{- if $source.existingSecret }}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: { name: {{ $source.existingSecret | quote }}, key: {{ $source.key | quote }} }
{{- end }}
{{- end -}}

{{/* The `config` value, over what the chart knows: the address, and where certificates are mounted. */}}
{{- define "reach.config" -}}
{{- $known := dict -}}
{{- if not .Values.config.public_url -}}
{{- $_ := set $known "internal_url" (include "reach.url" .) -}}
{{- end -}}
{{- if .Values.tls.existingSecret -}}
{{- $_ := set $known "tls" (dict "cert_file" "/etc/reach/tls/tls.crt" "key_file" "/etc/reach/tls/tls.key") -}}
{{- end -}}
{{- if .Values.cluster.etcd.tlsSecret -}}
{{- $_ := set $known "etcd" (dict "ca_file" "/etc/reach/etcd/ca.crt" "cert_file" "/etc/reach/etcd/tls.crt" "key_file" "/etc/reach/etcd/tls.key") -}}
{{- end -}}
{{- mergeOverwrite $known .Values.config | toYaml -}}
{{- end -}}

{{/* Mistakes that the schema cannot put into words. */}}
{{- define "reach.check" -}}
{{- $cluster := .Values.cluster -}}
{{- if and $cluster.enabled (not (and $cluster.etcd.urls $cluster.postgres.existingSecret)) -}}
{{- fail "A cluster needs both cluster.etcd.urls and cluster.postgres.existingSecret." -}}
{{- end -}}
{{- if and (not $cluster.enabled) (or $cluster.etcd.urls $cluster.postgres.existingSecret .Values.autoscaling.enabled) -}}
{{- fail "etcd, PostgreSQL and autoscaling need cluster.enabled=true; without it there is one embedded replica." -}}
{{- end -}}
{{- $config := .Values.config -}}
{{- if or $config.admin_token $config.secret_key $config.previous_secret_key $config.postgres (dig "etcd" "password" "" $config) (dig "qdrant" "api_key" "" $config) -}}
{{- fail "config becomes a ConfigMap: put the admin token, the secret key and the stores' secrets in their existingSecret instead." -}}
{{- end -}}
{{- if and .Values.model.inImage .Values.model.existingClaim -}}
{{- fail "Set either model.inImage or model.existingClaim." -}}
{{- end -}}
{{- end -}}
