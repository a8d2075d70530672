"""What the decorators and `record` share: the planner, scopes and spelling."""
