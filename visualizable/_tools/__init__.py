"""One folder for each tool. No tool imports another; all may use `page`."""
