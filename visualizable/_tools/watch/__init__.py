"""`watch`: finds NaNs and profiles during real training steps."""
