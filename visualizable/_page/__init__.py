"""The viewer that the features share: its data, its assets and its scripts in static/."""
