"""The decorators and `record` share this core, which finds the running code and plans names."""
