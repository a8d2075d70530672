"""A renamed graph: how it is made and stored, what it means, and how a copy of it runs."""
