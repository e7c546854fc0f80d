{{- $it := dict "root" . "part" "migrate" "arguments" (list "migrate") }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "berth.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "berth.pod" $it | nindent 4 }}
