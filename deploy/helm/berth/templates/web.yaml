{{- $it := dict "root" . "part" "web" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "berth.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "berth.selector" $it | nindent 6 }}
{{- if .Values.ingress.enabled }}
{{- $url := urlParse (include "berth.publicUrl" .) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "berth.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if eq $url.scheme "https" }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "berth.name" . }}-web
                port: {name: http}
{{- end }}
