apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "reach.metadata" . | nindent 2 }}
data:
  reach.yaml: |
    {{- include "reach.config" . | nindent 4 }}
