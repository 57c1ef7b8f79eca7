"""`make gpu-check`: the handler and the whole deployment on a GPU. docs/performance.md describes the method."""
