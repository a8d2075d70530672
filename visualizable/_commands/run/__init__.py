"""`visualizable run`: runs an unedited script, and writes its graphs."""
