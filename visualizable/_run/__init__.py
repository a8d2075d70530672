"""`visualizable run`: a script as under `python`, and its graphs written as it goes."""
