"""Long checks of the board, the record and the alerts. `make help` lists their targets."""
