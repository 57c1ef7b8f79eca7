# The cameras to expect and the webhooks to alert. A ${NAME} comes from the secret camera-secrets.
cameras: []
