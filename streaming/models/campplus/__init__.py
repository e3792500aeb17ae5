"""CAM++, the network that turns a stretch of speech into a voice print."""
