{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "reach.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reach.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  agent-reach.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
