"""The recipe of the bundled severity model, and the study of Li and others (2020)."""
