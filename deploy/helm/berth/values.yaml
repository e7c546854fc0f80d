# Required: the address at which people reach the portal, such as https://berth.example.com.
publicUrl: ""

# Orders' URLs are subdomains of this, such as berth-work.example. Empty gives them none. See docs/deployment/gateway.md.
gatewayDomain: ""

# Required: a Secret with DATABASE_URL, REDIS_URL and BERTH_SECRET_KEY. Its other keys become settings too.
existingSecret: ""

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Empty is the chart's appVersion.
  tag: ""
  pullSecrets: []

# Required: one place for tenants' logs, uploads and results, which all web and worker pods share.
storage:
  # A bucket. The Secret then also has BERTH_STORAGE, as s3://KEY:SECRET@BUCKET?endpoint=URL.
  s3: false
  # Or the name of a ReadWriteMany claim.
  existingClaim: ""

# Further settings, such as BERTH_OIDC_ISSUER. docs/deployment/settings.md lists them.
settings:
  BERTH_LOG_FORMAT: json

web:
  replicas: 2
  processes: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

worker:
  replicas: 1
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

beat:
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}

migrate:
  resources:
    requests: {cpu: 100m, memory: 256Mi}

ingress:
  enabled: false
  className: ""
  # The largest request body that an NGINX controller passes. "0" is any, and Berth has its own limits.
  # Below 9m, `berthctl run --upload` fails; any other value also limits the order form's upload and `berthctl cp`.
  maxBodySize: "0"
  # They win over those that the chart sets for NGINX: that size, timeouts of an hour, and WebSockets.
  annotations: {}
  # Empty uses the controller's default certificate.
  tlsSecret: ""
  # The same for the wildcard certificate of gatewayDomain.
  gatewayTlsSecret: ""

nodeSelector: {}
tolerations: []
