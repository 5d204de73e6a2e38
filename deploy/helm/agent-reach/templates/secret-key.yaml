{{- if not (or .Values.secretKey.existingSecret .Values.config.secret_key_file) }}
{{- $name := include "reach.keySecret" . }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace $name | dig "data" .Values.secretKey.key "" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reach.labels" . | nindent 4 }}
  annotations:
    # The stores outlive the release, and their secrets cannot be opened without this key.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
# A tool that cannot look the stored key up renders a new one each time. It must fail, and not overwrite the key.
immutable: true
data:
  {{ .Values.secretKey.key | quote }}: {{ $stored | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
