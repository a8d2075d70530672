"""This folder watches the steps that a program really runs."""
