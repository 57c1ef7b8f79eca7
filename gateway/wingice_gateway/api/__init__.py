"""The gateway's interfaces: REST, gRPC, the Open Inference Protocol and the dashboard."""
