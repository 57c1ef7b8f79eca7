"""The data plane: the steps and rules that every deployment and transport shares."""
