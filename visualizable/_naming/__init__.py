"""The decorators, the record of running calls, and the rules that turn it into names."""
