"""The HTML page that the tools share. Its scripts and styles are in `static`."""
