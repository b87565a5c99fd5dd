"""What the web page does with an open image, apart from HTTP."""
