"""Ice on a parked aircraft, from the weather reports of its airport."""
