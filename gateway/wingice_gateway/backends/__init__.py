"""Clients of the remote backends: TorchServe, the severity service and Redis."""
