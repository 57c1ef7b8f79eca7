"""The gateway: REST and gRPC in front of one pipeline, with access control, cameras and a dashboard."""
