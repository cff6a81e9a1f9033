"""Effects of a treatment, estimated from a frame and its column names."""
