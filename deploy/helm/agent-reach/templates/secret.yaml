{{- if not .Values.adminToken.existingSecret }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (include "reach.name" .) | dig "data" .Values.adminToken.key "" }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "reach.metadata" . | nindent 2 }}
  annotations:
    # The stores outlive the release, and so must the token that opens them.
    helm.sh/resource-policy: keep
data:
  {{ .Values.adminToken.key | quote }}: {{ $stored | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
