"""The measurements in docs/own-data.md. Each runs the commands as a user would."""
