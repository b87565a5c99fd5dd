"""Labels that come as shapes: drawing them into masks, and tracing masks to get them."""
