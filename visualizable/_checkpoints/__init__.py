"""A restore finds each variable's value, whatever names the checkpoint was written under."""
