"""What GraphDefs and NodeDefs mean."""
