{{- $extra := dict "web" (list "--host" "0.0.0.0" "--web-workers" .Values.web.processes) "worker" list "beat" list }}
{{- range $part, $arguments := $extra }}
{{- $it := dict "root" $ "part" $part "arguments" (concat (list "serve" "--only" $part) $arguments) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" $it | nindent 2 }}
spec:
  replicas: {{ dig "replicas" 1 (index $.Values $part) }}
  selector:
    matchLabels:
      {{- include "berth.selector" $it | nindent 6 }}
  template:
    {{- include "berth.pod" $it | nindent 4 }}
{{- end }}
